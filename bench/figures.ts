/** One line of the result. */
export interface Row {
  readonly work: string;
  readonly ours: string;
  readonly peer?: string;
  readonly ratio?: number;
  readonly target?: string;
  readonly met?: boolean;
}

export interface Settings {
  readonly rounds: number;
  readonly soakMs: number;
}

export function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share + 0.5)] ?? NaN;
}

export function median(values: readonly number[]): number {
  return percentile(values, 0.5);
}

export function shown(value: number): string {
  return value.toLocaleString('en', { maximumSignificantDigits: 3 });
}

/** The median, with the least and the most. */
export function spread(values: readonly number[]): string {
  return `${shown(median(values))} (${shown(Math.min(...values))} to ${shown(Math.max(...values))})`;
}

/** The contenders take turns, so that a slow minute hits them all. A first round warms them up. */
export async function inTurns<Name extends string, Result>(
  rounds: number,
  contenders: Record<Name, () => Promise<Result>>,
): Promise<Record<Name, Result[]>> {
  const names = Object.keys(contenders) as Name[];
  const results = Object.fromEntries(names.map((name) => [name, [] as Result[]]));
  for (let round = 0; round <= rounds; round++) {
    for (const name of names) {
      const result = await contenders[name]();
      if (round > 0) results[name]?.push(result);
    }
  }
  return results as Record<Name, Result[]>;
}

export function compare(
  work: string,
  ours: readonly number[],
  [peer, theirs]: [string, readonly number[]],
  { atLeast, atMost }: { atLeast?: number; atMost?: number } = {},
): Row {
  const ratio = median(ours) / median(theirs);
  const row = { work, ours: spread(ours), peer: `${peer}: ${spread(theirs)}`, ratio };
  if (atLeast) return { ...row, target: `at least ${atLeast}×`, met: ratio >= atLeast };
  return atMost ? { ...row, target: `at most ${atMost}×`, met: ratio <= atMost } : row;
}

export function under(work: string, ours: readonly number[], limit: number): Row {
  return { work, ours: spread(ours), target: `under ${limit}`, met: median(ours) < limit };
}

export const HEADER: string =
  '| Work | jobwire | Against | Ratio | Target | Met |\n| --- | --- | --- | --- | --- | --- |';

export function lineOf({ work, ours, peer, ratio, target, met }: Row): string {
  const verdict = met === undefined ? '' : met ? 'yes' : 'no';
  const cells = [work, ours, peer, ratio && `${ratio.toFixed(2)}×`, target, verdict];
  return `| ${cells.map((cell) => cell ?? '').join(' | ')} |`;
}
