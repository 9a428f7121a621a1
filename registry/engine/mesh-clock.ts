import type { Now } from '../rules/job.ts';

export interface SystemTime {
  monotonicMs(): number;
  wallMs(): number;
}

export const REAL_TIME: SystemTime = {
  monotonicMs: () => performance.now(),
  wallMs: () => Date.now(),
};

/** The registry looks at least twice in this span. A longer one went by without it. */
export const GAP_MS = 1000;
/** What bridges and agents get after a gap to connect again and report. */
const SETTLE_MS = 2000;

/** J9: counts only the time that the registry witnessed. */
export class MeshClock {
  private monotonicMs: number;
  private wallMs: number;
  private settleLeftMs: number;

  constructor(
    private readonly time: SystemTime,
    private meshMs: number,
    afterGap: boolean,
  ) {
    this.monotonicMs = Math.round(time.monotonicMs());
    this.wallMs = time.wallMs();
    this.settleLeftMs = afterGap ? SETTLE_MS : 0;
  }

  /** No verdict may be given. */
  get settling(): boolean {
    return this.settleLeftMs > 0;
  }

  /** `connected`: whether reports could reach the registry since the last tick. */
  tick(connected: boolean): Now {
    const monotonicMs = Math.round(this.time.monotonicMs());
    const wallMs = this.time.wallMs();
    const passedMs = monotonicMs - this.monotonicMs;
    // On some systems the monotonic clock sleeps with the host, and only the wall clock tells.
    const jumpedMs = Math.abs(wallMs - this.wallMs - passedMs);
    this.monotonicMs = monotonicMs;
    this.wallMs = wallMs;
    if (!connected || passedMs > GAP_MS || jumpedMs > GAP_MS) this.settleLeftMs = SETTLE_MS;
    else if (this.settling) this.settleLeftMs -= passedMs;
    else this.meshMs += passedMs;
    return { meshMs: this.meshMs, wallMs };
  }
}
