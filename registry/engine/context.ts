import type { Logger } from 'pino';
import { CREDENTIAL, type Credential } from '../../protocol/credentials.ts';
import type { Group } from '../../protocol/groups.ts';
import type { Limits } from '../../protocol/limits.ts';
import { RETAINED, retainedIdOf, type StoredMessage } from '../../protocol/retained.ts';
import type { Approval } from '../../protocol/state.ts';
import type { Signal } from '../../protocol/team.ts';
import type { Topics } from '../../protocol/topics.ts';
import type { Store } from '../../store/store.ts';
import type { Bridge } from '../rules/bridges.ts';
import type { Decision } from '../rules/decide.ts';
import type { Now } from '../rules/job.ts';
import type { PresenceLimits } from '../rules/presence.ts';
import type { StoredReservation } from '../rules/reservations.ts';
import { Batch } from './batch.ts';
import { Fingerprints } from './fingerprints.ts';
import { JobTable } from './job-table.ts';
import type { StoredMember } from './members.ts';
import {
  type Agent,
  type AgentLimit,
  Counters,
  type Effects,
  type Hold,
  KINDS,
} from './records.ts';
import type { Hindrance } from './reservations.ts';
import { Table } from './table.ts';
import { Undo } from './undo.ts';

/** What a command comes to: a step of a job, some other result, or a refusal. */
export type Done = Decision | { readonly result: unknown };

export interface Policy extends PresenceLimits {
  readonly defaults: Limits;
  /** How long a final job stays in memory and on the retained topics. */
  readonly retentionMs: number;
  /** How long a final job stays in the store. Null is for ever. */
  readonly keepMs: number | null;
  /** The most unfinished jobs that reports may create (J14). */
  readonly quota: number;
}

export interface Settings {
  readonly topics: Topics;
  readonly policy: Policy;
  readonly log: Logger;
}

/** The live records in memory, and the batch that the next commit will hold. */
export class Context {
  readonly counters = new Counters();
  /** The time of the pass under way. Rules get it as an argument. */
  now: Now = { meshMs: 0, wallMs: 0 };
  /** The journal has been read, and what is published now reaches the broker. */
  isInTouch = false;
  readonly undo = new Undo();
  readonly batch: Batch;
  readonly jobs = new JobTable(this.undo);
  readonly tables: Pick<Table<unknown>, 'load' | 'drain'>[] = [];
  readonly bridges = this.table<Bridge>(KINDS.bridge, (bridge) => bridge.name);
  readonly agents = this.table<Agent>(KINDS.agent, (agent) => agent.liveness.agent_id);
  readonly holds = this.table<Hold>(KINDS.hold, (hold) => hold.pane);
  readonly limits = this.table<AgentLimit>(KINDS.limit, (limit) => limit.id);
  readonly groups = this.table<Group>(KINDS.group, (group) => group.name);
  readonly effects = this.table<Effects>(KINDS.effects, (effects) => effects.id);
  readonly credentials = this.table<Credential>(CREDENTIAL, (credential) => credential.id);
  readonly members = this.table<StoredMember>(KINDS.member, (member) => member.name);
  readonly reservations = this.table<StoredReservation>(
    KINDS.reservation,
    (one) => one.reservation_id,
  );
  readonly signals = this.table<Signal>(KINDS.signal, (signal) => signal.signal_id);
  /** A copy of the jobs' open requests, so that listing them need not read every job. */
  readonly approvals = this.table<Approval>(KINDS.approval, (request) => request.request_id);

  /** What the broker is to retain after a restart. */
  readonly retained = this.table<StoredMessage>(RETAINED, ({ topic }) => retainedIdOf(topic));
  // None of the rest is stored.
  readonly fingerprints = new Fingerprints(this.undo);
  /** The last screenful of each watched job. */
  readonly screens = new Map<string, string>();
  readonly hindrances = new Map<string, Hindrance>();
  /** When a rule last failed, by its input and job. */
  readonly failures = new Map<string, number>();
  /** How things stood when these were last looked at. */
  readonly sweptAt = { paths: '', members: '' };

  constructor(
    readonly settings: Settings,
    readonly storeName: string = 'the store',
  ) {
    this.batch = new Batch(settings.topics, this.counters, this.undo);
  }

  static async load(store: Store, settings: Settings): Promise<Context> {
    const context = new Context(settings, store.description);
    for (const table of [context.jobs, ...context.tables]) await table.load(store);
    Object.assign(
      context.counters,
      ...(await store.live<Counters>(KINDS.counters, ({ rank }) => Number.isFinite(rank))),
    );
    // Where the counters were lost, the jobs still tell how far the clock had come.
    for (const { clockedAtMs } of context.jobs.live())
      context.counters.meshMs = Math.max(context.counters.meshMs, clockedAtMs);
    return context;
  }

  private table<Value>(kind: string, idOf: (value: Value) => string): Table<Value> {
    const table = new Table(kind, idOf, this.undo);
    this.tables.push(table);
    return table;
  }
}
