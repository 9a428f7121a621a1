import type { Liveness } from '../../protocol/bridge.ts';
import type { Publication } from './retained.ts';

/** The kinds of record, besides jobs and credentials. */
export const KINDS = {
  key: 'key',
  bridge: 'bridge',
  agent: 'agent',
  hold: 'hold',
  limit: 'limit',
  group: 'group',
  member: 'member',
  reservation: 'reservation',
  signal: 'signal',
  approval: 'approval',
  alert: 'alert',
  effects: 'effects',
  damaged: 'damaged',
  counters: 'counters',
} as const;

export interface Agent {
  readonly liveness: Liveness;
  readonly heardAtMs: number;
  /** What was said of it before the registry started, until its bridge shows that it still lives. */
  readonly doubted?: Liveness;
}

/** The usage limit of an agent that a bridge starts by that name. */
export interface AgentLimit {
  readonly id: string;
  readonly endsAtMs: number;
}

export interface Hold {
  readonly pane: string;
  readonly target: string;
}

/** Messages that are stored with a commit and deleted once published. */
export interface Effects {
  readonly id: string;
  readonly messages: readonly Publication[];
}

export class Counters {
  meshMs = 0;
  /** When they were saved. */
  wallMs = 0;
  alertSeq = 0;
  historySeq = 0;
  rank = 0;
  effects = 0;
}
