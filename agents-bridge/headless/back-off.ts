const FIRST_MS = 1000;
const LONGEST_MS = 60_000;

/** The usual pause before a command's `retry`th retry. */
export function usualBackOffMs(retry: number): number {
  return Math.min(LONGEST_MS, FIRST_MS * 2 ** (retry - 1));
}

/** With jitter, since the jobs that one overloaded API failed would all come back at once. */
export function backOffMs(retry: number): number {
  return usualBackOffMs(retry) * (0.75 + Math.random() / 2);
}
