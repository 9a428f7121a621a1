/** Sets an entry, and forgets the oldest one once there are more than `most`. */
export function setWithin<Value>(
  most: number,
  entries: Map<string, Value>,
  id: string,
  value: Value,
): void {
  entries.set(id, value);
  if (entries.size > most) entries.delete(entries.keys().next().value ?? id);
}
