import type { Requests } from '../client/requests.ts';
import type { Collector } from '../client/spool/collector.ts';
import type { Connection } from '../client/transport/connection.ts';
import type { Observation, Order } from '../protocol/bridge.ts';
import type { StandingNews } from '../protocol/launches.ts';
import type { Pane } from './panes/multiplexer.ts';
import type { Panes, Started } from './panes/panes.ts';

/** What a bridge lends to each of its duties. */
export interface DutyParts {
  /** The bridge's. */
  readonly name: string;
  readonly connection: Connection;
  readonly requests: Requests;
  readonly collector: Collector;
  readonly panes: Panes;
  /** Resolves after a look that begins after this call. */
  lookAgain(paneId?: string): Promise<unknown>;
  /** There is something to tell the registry. */
  wake(): void;
}

export interface DutyNews {
  readonly items: readonly Observation[];
  readonly standing?: readonly StandingNews[];
}

/** A bridge's work on its orders besides typing, such as starting agents. */
export interface Duty {
  /** It waits for a pane to appear or to change, so the next look must be soon and fresh. */
  readonly isPressing?: boolean;
  /** It may not take up the agents of an earlier start of the bridge yet, and so cannot see them. */
  readonly isWaiting?: boolean;
  /** Called after each look, with the orders that need more than their spool collected. It never waits. */
  carryOut(orders: readonly Order[]): DutyNews;
  /** The registry may have missed what was said before. */
  repeatAll(): void;
  /** The bridge is stopping. */
  stop?(): Promise<void>;
  startedIn?(pane: Pane): Started | undefined;
}
