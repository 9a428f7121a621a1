const UNITS: readonly (readonly [string, number])[] = [
  ['h', 3600],
  ['m', 60],
  ['s', 1],
];

/** A duration in the form that the command line takes, such as `1h30m`. */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 10_000) return `${Math.round(ms / 100) / 10}s`;
  let secondsLeft = Math.round(ms / 1000);
  return UNITS.map(([unit, seconds]) => {
    const count = Math.floor(secondsLeft / seconds);
    secondsLeft %= seconds;
    return count > 0 ? `${count}${unit}` : '';
  }).join('');
}
