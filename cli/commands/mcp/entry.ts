export const SERVER_NAME = 'jobwire';

/** A server in an agent's settings. */
export type Entry = Record<string, unknown>;

/** Gives the entry that is to replace the present one. Undefined is none. */
export type Revise = (old: unknown) => Entry | undefined;

export function isTable(value: unknown): value is Entry {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
