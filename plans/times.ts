import { parseDate } from 'chrono-node/en';
import { millisecondsOf } from '../client/durations.ts';

export const TIME_RULE = 'a time such as 07:00, 7am or 2027-01-31T07:00, or a duration such as 8h';

/** A time of day is the next one, by this host's clock. */
export function timeOf(text: string, now: Date = new Date()): Date | undefined {
  // A bare "7" would be seconds, which nobody means here.
  const ms = /[a-z]$/.test(text) ? millisecondsOf(text) : undefined;
  return ms
    ? new Date(now.getTime() + ms)
    : (parseDate(text, now, { forwardDate: true }) ?? undefined);
}
