import { z } from 'zod';

const durationMs = z.number().positive().max(Number.MAX_SAFE_INTEGER);

export const limitsSchema = z.object({
  timeout_ms: durationMs,
  idle_timeout_ms: durationMs,
  stall_timeout_ms: durationMs,
  ready_timeout_ms: durationMs,
  delivery_grace_ms: durationMs,
  reconcile_window_ms: durationMs,
  heartbeat_timeout_ms: durationMs,
  on_stall: z.enum(['alert', 'fail']),
});
export type Limits = z.infer<typeof limitsSchema>;

const MINUTE_MS = 60_000;

export const DEFAULT_LIMITS: Limits = {
  timeout_ms: 60 * MINUTE_MS,
  idle_timeout_ms: 5 * MINUTE_MS,
  stall_timeout_ms: 15 * MINUTE_MS,
  ready_timeout_ms: 10 * MINUTE_MS,
  delivery_grace_ms: 30_000,
  reconcile_window_ms: 24 * 60 * MINUTE_MS,
  heartbeat_timeout_ms: 30_000,
  on_stall: 'alert',
};

type CamelCase<Name> = Name extends `${infer First}_${infer Rest}`
  ? `${First}${Capitalize<CamelCase<Rest>>}`
  : Name;

/** The limits as the library names them: `idle_timeout_ms` is `idleTimeoutMs`. */
export type LimitOptions = { readonly [Name in keyof Limits as CamelCase<Name>]?: Limits[Name] };

export function optionNameOf(limit: string): keyof LimitOptions {
  return limit.replace(/_(.)/g, (_, first) => first.toUpperCase()) as keyof LimitOptions;
}

const NAMES = Object.keys(DEFAULT_LIMITS).map((limit) => [limit, optionNameOf(limit)] as const);

/** Only the limits that are set, so that the result can be spread over defaults. */
export function toLimits(options: LimitOptions): Partial<Limits> {
  const given = NAMES.filter(([, option]) => options[option] !== undefined);
  return Object.fromEntries(given.map(([limit, option]) => [limit, options[option]]));
}

export const MAX_ATTEMPTS = 100;
