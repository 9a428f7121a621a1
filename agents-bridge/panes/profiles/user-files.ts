import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';
import { Kind, Profile } from './schema.ts';

const MAX_FILE_BYTES = 64 * 1024;
const MAX_FILES = 100;

/** Profiles from the user's `KIND.json` files, each laid over the bundled one of its kind. */
export function readUserProfiles(
  folder: string,
  bundled: ReadonlyMap<string, unknown>,
): { profiles: Map<string, Profile>; problems: string[] } {
  const profiles = new Map<string, Profile>();
  const problems: string[] = [];
  const names = listFiles(folder, problems);
  for (const name of names) {
    const file = join(folder, name);
    const kind = name.slice(0, -'.json'.length).toLowerCase();
    try {
      if (!Kind.safeParse(kind).success || kind === 'generic') {
        throw new Error(`"${kind}" cannot be a kind. Rename the file, as in my-agent.json`);
      }
      profiles.set(kind, validate(merge(bundled.get(kind), readJson(file))));
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      const cause = code ? `cannot be read (${code}). Check the file and its permissions` : message;
      const meanwhile = bundled.has(kind) ? 'the bundled profile applies' : 'it is ignored';
      problems.push(`${file}: ${cause.replace(/\s+/g, ' ')}; until then ${meanwhile}.`);
    }
  }
  return { profiles, problems };
}

function listFiles(folder: string, problems: string[]): string[] {
  try {
    // Editors and macOS leave hidden files such as .#claude.json and ._claude.json.
    const names = readdirSync(folder).filter((name) => /^[^.].*\.json$/i.test(name));
    if (names.length > MAX_FILES) {
      problems.push(`${folder}: only the first ${MAX_FILES} profiles are read. Remove some.`);
    }
    return names.sort().slice(0, MAX_FILES);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== 'ENOENT') {
      problems.push(`${folder}: cannot be listed (${code}). Make it a folder that you can read.`);
    }
    return [];
  }
}

function readJson(file: string): unknown {
  const stats = statSync(file);
  if (!stats.isFile()) throw new Error('not a regular file. Replace it with one');
  if (stats.size > MAX_FILE_BYTES) {
    throw new Error(`larger than ${MAX_FILE_BYTES / 1024} KiB. Keep only what you change`);
  }
  const text = legacyHookDecode(readFileSync(file));
  const errors: ParseError[] = [];
  const value: unknown = parse(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (!first) return value;
  const lines = text.slice(0, first.offset).split(/\r\n?|\n/);
  const place = `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
  const cause = printParseErrorCode(first.error);
  const step = cause === 'InvalidEscapeCharacter' ? 'Write each \\ as \\\\' : 'Correct the JSON';
  throw new Error(`${place}: ${cause.replace(/\B[A-Z]/g, ' $&').toLowerCase()}. ${step}`);
}

/** JSON Merge Patch (RFC 7396): objects merge, `null` removes, anything else replaces. */
function merge(base: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch;
  const merged = new Map(Object.entries(isObject(base) ? base : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function validate(value: unknown): Profile {
  const result = Profile.safeParse(value);
  if (result.success) return result.data;
  const causes = result.error.issues
    .slice(0, 3)
    .map(({ path, message }) => `${path.join('.') || 'top level'}: ${message}`);
  throw new Error(`${causes.join('; ')}. Correct it as docs/reference/profiles.md describes`);
}
