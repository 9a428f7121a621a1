const MAX_FILTER_LENGTH = 512;
const MAX_LEVELS = 100;

export function isValidFilter(filter: string): boolean {
  const levels = filter.split('/');
  if (!filter || filter.length > MAX_FILTER_LENGTH || levels.length > MAX_LEVELS) return false;
  return levels.every(
    (level, at) =>
      level === '+' || (level === '#' && at === levels.length - 1) || !/[+#]/.test(level),
  );
}

/** Whether some topic matches both. `other` is a topic, or a filter without `#`. */
export function overlaps(filter: readonly string[], other: readonly string[]): boolean {
  for (const [at, level] of filter.entries()) {
    if (level === '#') return true;
    if (at >= other.length) return false;
    if (level !== '+' && other[at] !== '+' && level !== other[at]) return false;
  }
  return filter.length === other.length;
}
