const MAX_FILTER_LENGTH = 512;
const MAX_LEVELS = 100;
const SHARED = /^\$share\/[^/+#]+\/(.+)$/s;

export function isValidTopic(topic: string): boolean {
  return topic !== '' && !/[+#]/.test(topic) && topic.split('/').length <= MAX_LEVELS;
}

/** What a filter matches: for `$share/GROUP/FILTER`, what that `FILTER` does. */
export function patternOf(filter: string): string {
  return filter.startsWith('$share/') ? (SHARED.exec(filter)?.[1] ?? '') : filter;
}

export function isShared(filter: string): boolean {
  return SHARED.test(filter);
}

export function isValidFilter(filter: string): boolean {
  const pattern = patternOf(filter);
  const levels = pattern.split('/');
  if (!pattern || filter.length > MAX_FILTER_LENGTH || levels.length > MAX_LEVELS) return false;
  return levels.every(
    (level, at) =>
      level === '+' || (level === '#' && at === levels.length - 1) || !/[+#]/.test(level),
  );
}

/** A filter that begins with a wildcard matches no topic that begins with `$`. */
export function isHiddenFrom(filter: string, topic: string): boolean {
  return topic[0] === '$' && (filter[0] === '+' || filter[0] === '#');
}

/** Whether some topic matches both. Each is a filter or a topic. */
export function overlaps(one: string, other: string): boolean {
  if (isHiddenFrom(one, other) || isHiddenFrom(other, one)) return false;
  const [ones, others] = [one.split('/'), other.split('/')];
  for (let at = 0; at < Math.max(ones.length, others.length); at++) {
    const [a, b] = [ones[at], others[at]];
    if (a === '#' || b === '#') return true;
    if (a === undefined || b === undefined) return false;
    if (a !== '+' && b !== '+' && a !== b) return false;
  }
  return true;
}
