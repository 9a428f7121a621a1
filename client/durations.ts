import parseDuration from 'parse-duration';

export const DURATION_RULE = 'a duration above zero, such as 500ms, 90s, 5m, 1h30m or 7d';

/** A bare number is seconds. The library would also take "5 bananas", so the form is checked first. */
export function millisecondsOf(text: string): number | undefined {
  const spelled = /^[\d.]+$/.test(text) ? `${text}s` : text;
  const ms = /^((\d*\.)?\d+(ms|s|m|h|d))+$/.test(spelled) ? parseDuration(spelled) : null;
  return ms && ms <= Number.MAX_SAFE_INTEGER ? ms : undefined;
}
