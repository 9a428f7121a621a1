import { type BridgeStatus, HEARTBEAT_MS } from '../protocol/bridge.ts';

type Start = Pick<BridgeStatus, 'started_at' | 'run'>;

/** The start's id settles a tie. */
function isLater(one: Start, other: Start): boolean {
  return one.started_at + one.run > other.started_at + other.run;
}

/**
 * Decides when a bridge gives way to a later start of its name. One that has ended may seem later,
 * if the clock was set back, and word of it may come late. Only a live one takes our connection
 * again within moments, and shows a new one of its own each time.
 */
export class Rivals {
  private readonly heardOf = new Set<string>();
  private suspicion = { on: '', atMs: -Infinity };
  private earlierAtMs = -Infinity;

  constructor(private readonly own: Start) {}

  /** `regainedAs` is the id of our connection, or null while we have never lost one. */
  mustGiveWay(other: BridgeStatus, regainedAs: string | null): boolean {
    if (other.run === this.own.run || this.heardOf.has(other.connection_id)) return false;
    this.heardOf.add(other.connection_id);
    if (regainedAs === null) return false;
    const atMs = performance.now();
    if (!isLater(other, this.own)) this.earlierAtMs = atMs;
    // An earlier start explains the lost connections. It gives way to us, so we must not go too.
    if (atMs - this.earlierAtMs <= HEARTBEAT_MS) return false;
    if (atMs - this.suspicion.atMs > HEARTBEAT_MS) this.suspicion = { on: regainedAs, atMs };
    return this.suspicion.on !== regainedAs;
  }
}
