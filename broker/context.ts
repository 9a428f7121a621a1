import type { Logger } from 'pino';
import type { Rejection } from '../protocol/state.ts';
import type { Topics } from '../protocol/topics.ts';
import type { Traffic } from './counters.ts';
import type { BrokerLimits } from './limits.ts';
import type { Outage } from './outage.ts';
import type { Places } from './places.ts';
import type { Replies } from './replies.ts';
import type { Retained } from './retained.ts';
import type { Sessions } from './sessions.ts';

/** What the broker's handlers of logins, publishes and subscriptions share. */
export interface Context {
  readonly topics: Topics;
  readonly places: Places;
  readonly traffic: Traffic;
  readonly limits: BrokerLimits;
  readonly log: Logger;
  readonly sessions: Sessions;
  readonly retained: Retained;
  readonly replies: Replies;
  readonly outage: Outage;
  /** Publishes on the `rejected` topic. */
  announce(rejection: Rejection): void;
}
