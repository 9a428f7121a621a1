import { appendFileSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { expect, onTestFinished, vi } from 'vitest';
import { errnoOf, JobwireError } from '../../protocol/errors.ts';

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const SCALE = Number(process.env.FUZZ_SCALE ?? 1);
/** Not a measure of speed: sound code takes a fraction of a second, and a blow-up far more than this. */
const HANG_CPU_MS = 5000;

if (SCALE > 1) vi.setConfig({ testTimeout: 0 });

/** Tries `runs` inputs, times FUZZ_SCALE. A failure prints its seed and the shrunk input. */
export async function forAll(runs: number, inputs: any[], holds: (...values: any[]) => unknown) {
  const property = (fc.asyncProperty as any)(...inputs, async (...values) => {
    await holds(...values);
  });
  const numRuns = Math.ceil(runs * SCALE);
  await fc.assert(property, { seed: SEED, numRuns });
  const { FUZZ_TALLY } = process.env;
  if (FUZZ_TALLY) appendFileSync(FUZZ_TALLY, `${numRuns}\t${expect.getState().currentTestName}\n`);
}

/** Unlike a test's own time limit, this also breaks into a regular expression. */
export function withoutHanging<T>(work: () => T, timeout = 2 * HANG_CPU_MS): T {
  const before = process.cpuUsage();
  try {
    return runInNewContext('work()', { work }, { timeout });
  } catch (error) {
    const starved = process.cpuUsage(before).user / 1000 < HANG_CPU_MS;
    if (errnoOf(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT' || !starved) throw error;
    return withoutHanging(work, 4 * timeout);
  }
}

/** The result, or undefined after a JobwireError that blames the input. */
export async function unlessRefused<T>(work: () => T) {
  try {
    return await work();
  } catch (error) {
    if (error instanceof JobwireError && error.code !== 'INTERNAL') return undefined;
    throw error;
  }
}

export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'jw-fuzz-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const pick = <T>(values: readonly T[]) => fc.constantFrom(...values);

const ODD_PIECES = [
  ...' \t\n\r\0\x07\x1b\x7f\x85\x9b\xa0\u200b\u2028\u202e\ufeff"\'`\\/+#$%&*?.,:;!-=()[]{}<>é完🎉',
  ...['\r\n', '\x1b[', '\x1b]0;', '\x1b[201~', '\ud83c', '..', '$&', '0', '9999999999', 'a', 'Z'],
  ...['__proto__', 'constructor', 'null'],
];

/** Text of the given pieces, mixed with those that trouble any parser. */
export function textOf(...pieces: string[]) {
  const odd = pick(ODD_PIECES);
  const piece = pieces.length > 0 ? fc.oneof({ arbitrary: pick(pieces), weight: 3 }, odd) : odd;
  return fc.array(piece, { maxLength: 12 }).map((parts) => parts.join(''));
}

export const oddText = textOf();
export const oddNumber = pick([0, -1, 1, 0.5, 2 ** 31, 8.64e15, 2 ** 53 - 1, 1e21, 1e308, -1e308]);
export const oddValue = fc.oneof(oddText, oddNumber, fc.jsonValue({ maxDepth: 2 }));

/** A few pieces, repeated to `length` between two others: what makes a pattern backtrack. */
export function longTextOf(length: number, ...pieces: string[]) {
  const some = (minLength) =>
    fc.array(pick(pieces), { minLength, maxLength: 3 }).map((parts) => parts.join(''));
  return fc.tuple(some(0), some(1), some(0)).map(([head, unit, tail]) => {
    const text = head + unit.repeat(length / unit.length) + tail;
    const shown = [head, unit, tail].map((part) => JSON.stringify(part));
    return { text, [fc.toStringMethod]: () => `${shown[0]} + ${shown[1]} repeated + ${shown[2]}` };
  });
}

/** A sample in which a few stretches are cut out, replaced or doubled. */
export function mutated(samples: readonly string[], inserted = oddText) {
  const edit = fc.tuple(fc.nat(), fc.nat(12), fc.option(inserted));
  return fc.tuple(pick(samples), fc.array(edit, { maxLength: 4 })).map(([sample, edits]) =>
    edits.reduce((text, [place, count, insert]) => {
      const at = place % (text.length + 1);
      const replacement = insert ?? text.slice(at, at + count).repeat(2);
      return text.slice(0, at) + replacement + text.slice(at + count);
    }, sample),
  );
}

function slotsOf(value: any): [any, string][] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key): [any, string][] => [
    [value, key],
    ...slotsOf(value[key]),
  ]);
}

/** A sample in which a few values, at any depth, are left out or replaced by odd ones. */
export function mutatedJson(samples: readonly unknown[]) {
  const edit = fc.tuple(fc.nat(), fc.option(oddValue, { nil: undefined }));
  return fc.tuple(pick(samples), fc.array(edit, { maxLength: 3 })).map(([sample, edits]) => {
    const root = structuredClone({ sample });
    for (const [place, value] of edits) {
      const slots = slotsOf(root);
      const [parent, key] = slots[place % slots.length];
      parent[key] = structuredClone(value);
    }
    return JSON.stringify(root.sample ?? null);
  });
}

/** Samples that are broken as text, or sound as JSON and odd in content. */
export function damagedJson(samples: readonly unknown[]) {
  return fc.oneof(mutated(samples.map((sample) => JSON.stringify(sample))), {
    arbitrary: mutatedJson(samples),
    weight: 3,
  });
}

export const cuts = fc.array(fc.nat(), { maxLength: 8 });

export function chunksOf(bytes: Buffer, places: number[]) {
  const ends = [...places.map((place) => place % (bytes.length + 1)), bytes.length];
  return ends.sort((a, b) => a - b).map((end, at) => bytes.subarray(ends[at - 1] ?? 0, end));
}
