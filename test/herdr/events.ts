import type { Connection } from './connection.ts';

const RING_SIZE = 512;
const TICK_MS = 100;

export interface Subscription {
  type: string;
  pane_id?: string;
  agent_status?: string;
}

interface EventLine {
  event: string;
  data: Record<string, unknown>;
}

/** herdr's ring of events, and the subscribers that read from it on a 100 ms tick. */
export class EventRing {
  private ring: (EventLine & { index: number })[] = [];
  private next = 0;
  readonly subscribers = new Set<Connection>();
  private readonly modern: boolean;

  constructor(modern: boolean) {
    this.modern = modern;
  }

  /** Dotted events belong to one pane. Global ones are snake_case and repeat it in `data.type`. */
  emit(event: string, data: Record<string, unknown>) {
    const typed = event.includes('.') ? data : { type: event, ...data };
    this.ring.push({ event, data: typed, index: this.next++ });
    if (this.ring.length > RING_SIZE) this.ring.shift();
  }

  /** Everything falls off the ring, as in a burst of events that nobody subscribed to. */
  overflow() {
    this.ring = [];
    this.next += RING_SIZE;
  }

  subscribe(connection: Connection, subscriptions: Subscription[], frozen: () => boolean) {
    const entries = subscriptions.map((subscription) => {
      const replays = !this.modern && !subscription.pane_id;
      return { subscription, cursor: replays ? 0 : this.next };
    });
    const timer = setInterval(() => {
      if (frozen()) return;
      const oldest = this.ring[0]?.index ?? this.next;
      if (this.modern && entries.some((entry) => entry.cursor < oldest)) {
        connection.fail('events_lost');
        return;
      }
      for (const entry of entries) {
        const due = this.ring.filter(
          (line) => line.index >= entry.cursor && matches(entry.subscription, line),
        );
        const batch = this.modern ? due : due.slice(0, 1);
        for (const { event, data } of batch) connection.event({ event, data });
        entry.cursor = due[batch.length]?.index ?? this.next;
      }
    }, TICK_MS);
    this.subscribers.add(connection);
    connection.socket.on('close', () => {
      clearInterval(timer);
      this.subscribers.delete(connection);
    });
  }
}

function matches(subscription: Subscription, { event, data }: EventLine) {
  if (!subscription.pane_id) return event === subscription.type.replace('.', '_');
  const wanted = subscription.agent_status ?? data.agent_status;
  return (
    event === subscription.type &&
    data.pane_id === subscription.pane_id &&
    data.agent_status === wanted
  );
}
