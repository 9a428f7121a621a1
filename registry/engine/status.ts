import { encode } from '../../protocol/basics.ts';
import type { RegistryStatus } from '../../protocol/registry-status.ts';
import { timestampOf } from '../rules/job.ts';
import type { WriterParts } from './writer.ts';

const EVERY_MS = 10_000;
const VALID_MS = 30_000;
/** From this lag on, each look tells of it. */
const BEHIND_MS = 2000;

/** Tells ops that the registry lives, and how far behind it is. */
export class StatusReporter {
  private caughtUpAtMs: number;
  private dueAtMs = 0;

  constructor(private readonly parts: Pick<WriterParts, 'link' | 'topics' | 'time'>) {
    this.caughtUpAtMs = parts.time.monotonicMs();
  }

  /** All that had been stored by then is applied. What a broker holds back has not been stored yet. */
  caughtUp(atMs: number): void {
    if (this.parts.link.isHealthy()) this.caughtUpAtMs = atMs;
  }

  /** Has the next look publish. */
  renew(): void {
    this.dueAtMs = 0;
  }

  look(): void {
    const nowMs = this.parts.time.monotonicMs();
    const behind_ms = Math.round(nowMs - this.caughtUpAtMs);
    if (nowMs < this.dueAtMs && behind_ms < BEHIND_MS) return;
    this.dueAtMs = behind_ms < BEHIND_MS ? nowMs + EVERY_MS : 0;
    const wallMs = this.parts.time.wallMs();
    const expires_at = timestampOf({ wallMs: wallMs + VALID_MS });
    void this.publish({
      online: true,
      behind_ms,
      observed_at: timestampOf({ wallMs }),
      expires_at,
    });
  }

  /** At QoS 0, so that it fills no absent subscriber's queue. */
  async publish(status: RegistryStatus): Promise<void> {
    const { link, topics } = this.parts;
    await link
      .publish(topics.of('registryStatus'), encode(status), true, 0)
      .catch(() => this.renew());
  }
}
