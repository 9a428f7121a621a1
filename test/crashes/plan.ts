import fc from 'fast-check';

export const BLOWS = ['kill -9', 'short stop', 'long stop'] as const;
export type Blow = (typeof BLOWS)[number];

/** A long stop outlasts the writer's lease of 3 s. */
const STOP_MS = { 'kill -9': [0, 0], 'short stop': [20, 700], 'long stop': [3200, 4200] };
/** Long stops cost the most time, so they are the fewest. */
const LATER_ROUND: Blow[] = [...BLOWS, 'kill -9', 'kill -9', 'kill -9', 'short stop', 'short stop'];

export interface Moment {
  victim: string;
  blow: Blow;
  stopMs: number;
  /** From the mesh's recovery, or with `overlaps` from the blow before. */
  afterMs: number;
  overlaps: boolean;
  /** How long before the blow the publishers send a burst. */
  burstLeadMs: number;
}

function roundOf(victims: string[], blows: readonly Blow[]) {
  const moments = victims.flatMap((victim) =>
    blows.map((blow) =>
      fc.record({
        victim: fc.constant(victim),
        blow: fc.constant(blow),
        stopMs: fc.integer({ min: STOP_MS[blow][0], max: STOP_MS[blow][1] }),
        afterMs: fc.nat(300),
        overlaps: fc.nat(3).map((one) => one === 0),
        burstLeadMs: fc.nat(25),
      }),
    ),
  );
  return fc.tuple(...moments).chain((all) => fc.shuffledSubarray(all, { minLength: all.length }));
}

/** The first round gives every victim both signals. Without a count it is the only one. */
export function planOf(victims: string[], seed: number, count?: number): Moment[] {
  const draw = (blows: readonly Blow[], numRuns: number) =>
    fc.sample(roundOf(victims, blows), { seed, numRuns, unbiased: true }).flat();
  const first = draw(['kill -9', 'long stop'], 1);
  if (count === undefined) return first;
  return [...first, ...draw(LATER_ROUND, Math.ceil(count / LATER_ROUND.length))].slice(0, count);
}
