import { z } from 'zod';
import { foldCase, type Name, namesMeet, parseName } from './scope-names.ts';

export const MAX_PATH_CHARS = 1024;
const MAX_PATTERN_CHARS = 256;
const MAX_WILDCARDS = 32;
const WILDCARD = /[*?[]/g;

function namesOf(path: string): string[] {
  return path === '.' ? [] : path.normalize('NFC').split('/');
}

function isWithinBounds(path: string, file: boolean): boolean {
  const wildcards = file ? 0 : (path.match(WILDCARD)?.length ?? 0);
  const maxChars = wildcards > 0 ? MAX_PATTERN_CHARS : MAX_PATH_CHARS;
  return wildcards <= MAX_WILDCARDS && path.normalize('NFC').length <= maxChars;
}

export const scopeSchema = z
  .object({
    repo: z.string().min(1).max(4096),
    /** A pattern relative to `repo`. It covers what it matches and everything beneath that. */
    path: z
      .string()
      .max(MAX_PATH_CHARS, `a path may have ${MAX_PATH_CHARS} characters`)
      .refine(
        (path) => !path.includes('\0') && !namesOf(path).some((name) => /^\.{0,2}$/.test(name)),
        'a path must be relative, with no NUL and no empty, "." or ".." name',
      ),
    /** The file system ignores case. */
    fold: z.boolean(),
    /** `path` is one file: it has no wildcards, and nothing is beneath it. */
    file: z.literal(true).optional(),
  })
  .refine(
    ({ path, file }) => isWithinBounds(path, file === true),
    `a pattern may have ${MAX_PATTERN_CHARS} characters, ${MAX_WILDCARDS} of them "*", "?" or "["`,
  );
export type Scope = z.infer<typeof scopeSchema>;

function partsOf(scope: Scope): string[] {
  const names = namesOf(scope.path);
  while (!scope.file && names.at(-1) === '**') names.pop();
  return names;
}

function coversFile(pattern: string[], file: string[], fold: boolean): boolean {
  const names = file.map((name) => parseName(name, { fold, literal: true }));
  // How many of the file's names the pattern so far can have matched, in rising order.
  let depths = [0];
  for (const part of pattern) {
    const least = depths[0];
    if (least === undefined) return false;
    if (part === '**') {
      depths = Array.from({ length: names.length + 1 - least }, (_, more) => least + more);
      continue;
    }
    const wanted = parseName(part, { fold, literal: false });
    depths = depths
      .filter((depth) => depth < names.length && namesMeet(wanted, names[depth] as Name))
      .map((depth) => depth + 1);
  }
  return depths.length > 0;
}

function patternsMeet(a: string[], b: string[], fold: boolean): boolean {
  const how = { fold, literal: false };
  for (const [depth, left] of a.entries()) {
    const right = b[depth];
    // `**` can take all the rest of the other pattern, and what follows it then lies beneath that.
    if (right === undefined || left === '**' || right === '**') return true;
    if (left === right) continue;
    if (!fold && (left + right).search(WILDCARD) < 0) return false;
    if (!namesMeet(parseName(left, how), parseName(right, how))) return false;
  }
  return true;
}

/**
 * `exact` if both are the same pattern, `partial` if some path is covered by both.
 * The work grows with the product of the two lengths, which `scopeSchema` bounds.
 */
export function overlapOf(a: Scope, b: Scope): 'exact' | 'partial' | null {
  if (a.repo !== b.repo) return null;
  const fold = a.fold || b.fold;
  const [left, right] = [partsOf(a), partsOf(b)];
  const spell = (names: string[]): string => (fold ? foldCase(names.join('/')) : names.join('/'));
  if (left.length === right.length && spell(left) === spell(right)) return 'exact';
  if (a.file && b.file) return null;
  if (a.file) return coversFile(right, left, fold) ? 'partial' : null;
  if (b.file) return coversFile(left, right, fold) ? 'partial' : null;
  return patternsMeet(left, right, fold) ? 'partial' : null;
}

/** As a person would write it: outside a repository, `repo` is the file system's root. */
export function pathOf({ repo, path }: Scope): string {
  return repo.endsWith('/') ? repo + path : path;
}
