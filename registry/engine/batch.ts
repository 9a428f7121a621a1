import { encode } from '../../protocol/basics.ts';
import { type AlertKind, causeOf, type Why, wordsOf } from '../../protocol/causes.ts';
import type { Answer } from '../../protocol/queries.ts';
import type { Alert, HistoryEntry } from '../../protocol/state.ts';
import type { Topics } from '../../protocol/topics.ts';
import type { Blob, Commit, StoredRecord } from '../../store/store.ts';
import type { Step } from '../rules/decide.ts';
import { type Job, type Now, timestampOf } from '../rules/job.ts';
import type { KeyRecord } from '../rules/keys.ts';
import { shortened } from '../rules/state.ts';
import { type Counters, KINDS } from './records.ts';
import type { Publication } from './retained.ts';
import type { Undo } from './undo.ts';

/** What the next commit holds besides the live records, and what is to be published after it. */
export class Batch {
  readonly records: StoredRecord[] = [];
  readonly deletions: Commit['deletions'][number][] = [];
  readonly purgedJobs: string[] = [];
  readonly history: HistoryEntry[] = [];
  readonly blobs: Blob[] = [];
  readonly messages: Publication[] = [];
  readonly replies: Publication[] = [];
  /** The keys that its commands use. */
  readonly keys = new Map<string, KeyRecord>();
  /** Steps that other jobs have yet to follow. */
  readonly moves: Step[] = [];

  constructor(
    private readonly topics: Topics,
    private readonly counters: Counters,
    private readonly undo: Undo,
  ) {}

  addEffects({ job, history, alerts, blobs }: Step, now: Now): void {
    if (history) this.undo.push(this.history, history);
    for (const { kind, why } of alerts) this.alert(kind, why, now, job);
    for (const [name, text] of Object.entries(blobs))
      this.undo.push(this.blobs, { jobId: job.id, name, text });
  }

  putKey(key: KeyRecord, now: Now): void {
    this.undo.set(this.keys, key.id, key);
    // A job's keys go with the job.
    const endedAtMs = key.jobId === null ? now.wallMs : undefined;
    const record = { kind: KINDS.key, id: key.id, value: key, live: false, endedAtMs };
    this.undo.push(this.records, record);
  }

  alert(kind: AlertKind, why: Why, now: Now, job?: Pick<Job, 'id' | 'steps' | 'options'>): void {
    const at = timestampOf(now);
    const cause = causeOf(why);
    // Near the time in microseconds, so that the alerts since a time can be found by it.
    const seq = Math.max(this.counters.alertSeq + 1, Math.floor(now.wallMs) * 1000);
    this.counters.alertSeq = seq;
    const alert: Alert = {
      id: job && kind !== 'rule_failed' ? `${job.id}:${job.steps}:${kind}` : `${kind}:${at}:${seq}`,
      kind,
      job_id: job?.id ?? null,
      title: job?.options.title ?? null,
      group: job?.options.group ?? (cause && 'group' in cause ? cause.group : null),
      detail: shortened(wordsOf(why)),
      cause,
      at,
      seq,
      duration_ms: cause?.kind === 'gap' ? cause.duration_ms : undefined,
    };
    const place = { live: false, index: { rank: seq, tag: null }, endedAtMs: Date.parse(at) };
    this.undo.push(this.records, { kind: KINDS.alert, id: String(seq), value: alert, ...place });
    this.announce(this.topics.of('alerts'), alert);
  }

  /** Published after the commit, and again after a crash until it has been. */
  announce(topic: string, message: object | null, retain: boolean = false): void {
    this.undo.push(this.messages, { topic, payload: message ? encode(message) : '', retain });
  }

  /** Null clears the topic. */
  retain(
    kind: 'liveness' | 'bridgeStatus' | 'standing',
    name: string,
    message: object | null,
  ): void {
    this.announce(this.topics.of(kind, name), message, true);
  }

  /** Not stored: a client that hears nothing asks again with the same key. */
  reply(client: string, requestId: string, answer: Answer): void {
    const payload = encode({ request_id: requestId, ...answer });
    const topic = this.topics.of('reply', client);
    this.undo.push(this.replies, { topic, payload, retain: false });
  }
}
