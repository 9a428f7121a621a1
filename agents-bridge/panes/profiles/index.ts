import { partsOf } from '../../agents/agent.ts';
import type { Reader, Readers } from '../reading.ts';
import { detectAmong } from './detect.ts';
import { createReader } from './reader.ts';
import { Profile } from './schema.ts';
import { readUserProfiles } from './user-files.ts';

const BUNDLED: ReadonlyMap<string, unknown> = partsOf('profile');

/** The bundled profiles and those in `folder`, which need not exist. Never throws. */
export function loadProfiles(folder: string): Readers {
  const { profiles, problems } = readUserProfiles(folder, BUNDLED);
  // The user's own kinds come first, so that one for a fork can claim its parent's screen.
  const kinds = [...[...profiles.keys()].filter((kind) => !BUNDLED.has(kind)), ...BUNDLED.keys()];
  const known = kinds.map((kind) => {
    const profile = profiles.get(kind) ?? Profile.parse(BUNDLED.get(kind));
    return { profile, reader: createReader(kind, profile) };
  });
  return {
    kinds: kinds.toSorted(),
    problems,
    get(kindOrAlias): Reader | undefined {
      const name = kindOrAlias.toLowerCase();
      const named = known.find(({ reader }) => reader.kind === name);
      return (named ?? known.find(({ profile }) => profile.alias.includes(name)))?.reader;
    },
    detect(view): ReturnType<Readers['detect']> {
      const result = detectAmong(known, view);
      return result && { reader: result.found.reader, why: result.why };
    },
  };
}
