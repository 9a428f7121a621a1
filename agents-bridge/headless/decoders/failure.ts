import { labelOf } from './fields.ts';

export interface Failure {
  readonly error: string;
  readonly transient: boolean;
}

const STATUS = /(?:status(?: code)?|API Error|HTTP|"code")\W{1,3}([45]\d\d)\b/i;
const OUT_OF_FUNDS = /insufficient.quota|billing.error|credit balance|usage limit|daily quota/i;
const USAGE_LIMIT =
  /usage limit|(hit|reached) your [\w'’ .-]*limit|out of (extra )?usage|(exhausted|exceeded) your (\w+ )?(quota|capacity)|quota (has been )?(exhausted|exceeded)/i;
const PASSING = new RegExp(
  [
    'rate.?limit|too many requests|resource.?exhausted|overloaded|high demand|at capacity',
    'server.error|\\bapi_error|unavailable|bad gateway|timed? ?out',
    'connection (?:error|failed|reset|refused|closed|lost)|unable to connect|network error',
    'stream disconnected|error sending request|fetch failed|socket hang up',
    'ECONN(?:RESET|REFUSED|ABORTED)|ENOTFOUND|EAI_AGAIN',
  ].join('|'),
  'i',
);

/** An allowance that comes back by itself, unlike a rate limit not within seconds. */
export function isUsageLimit(error: string): boolean {
  return USAGE_LIMIT.test(error);
}

/** Judges an error by its HTTP status where there is one, else by its words and its `kind`. */
export function failureOf(message: unknown, kind: unknown = '', httpStatus = 0): Failure {
  const error = labelOf(message) || labelOf(kind) || 'The agent failed without saying why.';
  const words = `${labelOf(kind)} ${error}`;
  const status = httpStatus || Number(STATUS.exec(error)?.[1] ?? 0);
  const passing = status ? status === 408 || status === 429 || status >= 500 : PASSING.test(words);
  return { error, transient: passing && !OUT_OF_FUNDS.test(words) };
}
