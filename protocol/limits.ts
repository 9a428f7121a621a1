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

/** The limits as the library and the command line name them. */
export interface LimitOptions {
  readonly timeoutMs?: number;
  readonly idleTimeoutMs?: number;
  readonly stallTimeoutMs?: number;
  readonly readyTimeoutMs?: number;
  readonly deliveryGraceMs?: number;
  readonly reconcileWindowMs?: number;
  readonly heartbeatTimeoutMs?: number;
  readonly onStall?: Limits['on_stall'];
}

/** Only the limits that are set, so that the result can be spread over defaults. */
export function toLimits(options: LimitOptions): Partial<Limits> {
  const limits: Partial<Limits> = {
    timeout_ms: options.timeoutMs,
    idle_timeout_ms: options.idleTimeoutMs,
    stall_timeout_ms: options.stallTimeoutMs,
    ready_timeout_ms: options.readyTimeoutMs,
    delivery_grace_ms: options.deliveryGraceMs,
    reconcile_window_ms: options.reconcileWindowMs,
    heartbeat_timeout_ms: options.heartbeatTimeoutMs,
    on_stall: options.onStall,
  };
  return Object.fromEntries(Object.entries(limits).filter(([, value]) => value !== undefined));
}
