import type { ISubscriptionMap } from 'mqtt';

export type Handler = (topic: string, payload: Buffer, retained?: boolean) => void;

export type Terms = ISubscriptionMap[string];

function matches(filter: string, topic: string): boolean {
  const levels = topic.split('/');
  const wanted = filter.split('/');
  return wanted.length === levels.length && wanted.every((l, at) => l === '+' || l === levels[at]);
}

type Table = Map<string, { readonly terms: Terms; readonly handlers: Set<Handler> }>;

/** Who wants which messages of a connection. */
export class Subscriptions {
  readonly #exact: Table = new Map();
  readonly #wildcards: Table = new Map();

  /** Tells whether that is the filter's first handler. */
  add(filter: string, handler: Handler, terms: Terms): boolean {
    const table = this.#tableOf(filter);
    const handlers = table.get(filter)?.handlers ?? new Set();
    const isNew = !table.has(filter);
    table.set(filter, { terms, handlers: handlers.add(handler) });
    return isNew;
  }

  /** Tells whether that was the filter's last handler. */
  remove(filter: string, handler: Handler): boolean {
    const table = this.#tableOf(filter);
    const handlers = table.get(filter)?.handlers;
    return !!handlers?.delete(handler) && handlers.size === 0 && table.delete(filter);
  }

  all(): [string, Terms][] {
    return [...this.#exact, ...this.#wildcards].map(([filter, { terms }]) => [filter, terms]);
  }

  dispatch(topic: string, payload: Buffer, retained?: boolean): void {
    for (const handler of this.#exact.get(topic)?.handlers ?? []) handler(topic, payload, retained);
    for (const [filter, { handlers }] of this.#wildcards) {
      if (matches(filter, topic)) for (const handler of handlers) handler(topic, payload, retained);
    }
  }

  #tableOf(filter: string): Table {
    return filter.includes('+') ? this.#wildcards : this.#exact;
  }
}
