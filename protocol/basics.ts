// `emit` starts in a few milliseconds because this file, which it needs, does not load zod.
import { orUndefined } from './errors.ts';

export const SCHEMA_VERSION = 1;

export const EVENTS = ['started', 'progress', 'permission_required', 'completed', 'error'] as const;
export type ReportEvent = (typeof EVENTS)[number];

export function isResultEvent(event: unknown): boolean {
  return event === 'completed' || event === 'error';
}

/** Job ids, and every other name that becomes a topic level or a file name. */
export const NAME_PATTERN = /^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$/;
export const NAME_RULE = 'up to 64 letters, digits, "_", "." or "-", led by a letter or digit';

export const DEFAULT_URL = 'mqtt://127.0.0.1:1883';
export const DEFAULT_PREFIX = 'jobwire';

export const MAX_MESSAGE_BYTES: number = 1024 * 1024;
export const MAX_PROMPT_BYTES: number = 256 * 1024;
/** JSON.stringify recurses, so deeper data could be parsed but never stored. */
export const MAX_JSON_DEPTH = 64;

export function isTooDeep(value: unknown, depthLeft: number = MAX_JSON_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depthLeft === 0 || Object.values(value).some((inner) => isTooDeep(inner, depthLeft - 1));
}

/** The payload of any message that jobwire publishes. */
export function encode(message: object): string {
  return JSON.stringify({ schema_version: SCHEMA_VERSION, ...message });
}

/** For text whose form needs no check. Empty or broken gives undefined. */
export function parseJson<Value>(text: Buffer | string): Value | undefined {
  return orUndefined(() => JSON.parse(text.toString()) ?? undefined);
}

/** The most of a headless job's reply that is kept, as checkpoints or as its answer. */
export const MAX_ANSWER_BYTES: number = 768 * 1024;

/** What an agent's hook can tell of. */
export const HOOKS = [
  'prompt',
  'tool',
  'permission',
  'turn_ended',
  'turn_failed',
  'interrupted',
  'session_ended',
] as const;
export type Hook = (typeof HOOKS)[number];
