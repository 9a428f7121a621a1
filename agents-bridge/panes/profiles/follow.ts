import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { orUndefined } from '../../../protocol/errors.ts';
import type { Readers } from '../reading.ts';
import { loadProfiles } from './index.ts';

const CHECK_MS = 1000;

function stampOf(folder: string): string {
  const stamps = readdirSync(folder).map((name) => {
    const stats = statSync(join(folder, name), { throwIfNoEntry: false });
    return [name, stats?.mtimeMs, stats?.size];
  });
  return stamps.join();
}

/** The profiles as they are now: an edit takes effect without a restart, which would cost jobs their watch. */
export function followProfiles(folder: string, log: Logger): () => Readers {
  let loaded: { readers: Readers; stamp: string } | undefined;
  let checkedAtMs = -Infinity;
  return () => {
    if (loaded && performance.now() - checkedAtMs < CHECK_MS) return loaded.readers;
    checkedAtMs = performance.now();
    // `loadProfiles` says what is wrong with a folder that cannot be read.
    const stamp = orUndefined(() => stampOf(folder)) ?? '';
    if (stamp !== loaded?.stamp) {
      loaded = { readers: loadProfiles(folder), stamp };
      for (const problem of loaded.readers.problems) log.error(problem);
    }
    return loaded.readers;
  };
}
