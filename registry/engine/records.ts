import type { Liveness } from '../../protocol/bridge.ts';
import type { Publication } from './retained.ts';

/** The kinds of record, besides jobs and credentials. */
export const KINDS = {
  key: 'key',
  bridge: 'bridge',
  agent: 'agent',
  hold: 'hold',
  member: 'member',
  reservation: 'reservation',
  signal: 'signal',
  approval: 'approval',
  alert: 'alert',
  effects: 'effects',
  counters: 'counters',
} as const;

export interface Agent {
  readonly liveness: Liveness;
  readonly heardAtMs: number;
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
