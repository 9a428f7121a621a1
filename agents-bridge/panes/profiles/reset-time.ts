import { parse as parseDates } from 'chrono-node/en';
import parseDuration from 'parse-duration';

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
/** A banner outlives its limit, so a time of day that has just gone by does not mean tomorrow. */
const JUST_PASSED_MS = 15 * MINUTE_MS;

const LEAD =
  /\b(?:resets?|try again|retry|automatically)(?: (?:at|on|in|after))?:? (?=(.{1,60}))/gi;
const DURATION =
  /^(?:\d+(?:\.\d+)? ?(?:weeks?|days?|hours?|hrs?|min(?:ute)?s?|sec(?:ond)?s?|ms|[dhms])(?![a-z]),? ?(?:and )?)+/i;
const NAMED_ZONE = /\((UTC|[A-Za-z]+(?:\/[\w+-]+)+)\)/;

/** The reset time that a usage-limit message gives, however the terminal has wrapped it. */
export function findResetMs(message: string, nowMs: number): number | null {
  const unwrapped = message.replace(/[\s│]+/g, ' ');
  for (const [, phrase = ''] of unwrapped.matchAll(LEAD)) {
    const duration = DURATION.exec(phrase)?.[0];
    const resetMs = duration ? nowMs + (parseDuration(duration) ?? 0) : momentMs(phrase, nowMs);
    // The mesh would reject the whole observation for a time that is no date.
    if (resetMs !== null && new Date(resetMs).getTime() >= 0) return resetMs;
  }
  return null;
}

function momentMs(phrase: string, nowMs: number): number | null {
  const offsetAt = zoneOffsets(NAMED_ZONE.exec(phrase)?.[1]);
  if (!offsetAt) return null;
  const timezone = offsetAt(nowMs);
  // Qwen Code's providers write a date as 12-25, which would be read as a range of hours.
  const text = phrase.replace(/^(\d\d)-(\d\d) (?=\d)/, '$1/$2 ');
  const [found] = parseDates(text, { instant: new Date(nowMs), timezone });
  if (found?.index !== 0) return null;

  const { start } = found;
  const parsedMs = start.date().getTime();
  const atClock = (ms: number): number =>
    start.isCertain('timezoneOffset') ? ms : ms + (timezone - offsetAt(ms)) * MINUTE_MS;
  if (start.isCertain('day')) return atClock(parsedMs);
  const periodMs = start.isCertain('weekday') ? 7 * DAY_MS : DAY_MS;
  const candidates = [-1, 0, 1].map((periods) => atClock(parsedMs + periods * periodMs));
  return candidates.find((ms) => ms >= nowMs - JUST_PASSED_MS) ?? null;
}

/** Minutes east of UTC at a given moment, in a named zone or this machine's. `null`: no such zone. */
function zoneOffsets(timeZone: string | undefined): ((atMs: number) => number) | null {
  if (timeZone === undefined) return (atMs) => -new Date(atMs).getTimezoneOffset();
  try {
    const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    return (atMs) => {
      const [, sign, hours = 0, minutes = 0] =
        /GMT([+-])(\d+):(\d+)/.exec(format.format(atMs)) ?? [];
      return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
    };
  } catch {
    return null;
  }
}
