import { stateOf } from '../../../registry/rules/state.ts';
import type { Store } from '../../../store/store.ts';
import type { Committed } from '../checkers/checker.ts';
import type { Process } from '../scheduler.ts';
import { world } from '../world.ts';
import { type Channel, Database } from './database.ts';

const REDIS_LEASE_MS = 3000;
/** How much more often than a read each of these is struck. */
const WEIGHTS: Partial<Record<keyof Store, number>> = { append: 8, commit: 8, acquire: 2 };

type Reply = { readonly result: unknown } | { readonly error: unknown };

function failure(what: string): Reply {
  return { error: new Error(`The store ${what}.`) };
}

function withoutDeleted({ states, history, records, deletions }: Committed): Committed {
  const { deleted } = world;
  return {
    states: states.filter(({ job_id }) => !deleted.has(job_id)),
    history: history.filter(({ job_id }) => !deleted.has(job_id)),
    records: records.filter(({ id }) => !deleted.has(id)),
    deletions,
  };
}

/** A database as processes meet it: in the process like SQLite, or over a network like Redis. */
export class FaultyStore {
  readonly database: Database;
  /** Until then every write fails, as on a full disk. */
  fullUntilMs = 0;
  readonly #remote: boolean;
  #readsSinceCommit = 0;
  readonly #processes = new Map<Channel | undefined, Process>();

  constructor(remote: boolean) {
    this.#remote = remote;
    this.database = new Database({
      leaseMs: remote ? REDIS_LEASE_MS : Infinity,
      nowMs: () => world.nowMs,
      onAppend: (entries) => world.tell('journalled', entries),
      onCommit: ({ admits, purgedJobs, ...commit }, by) => {
        const jobs = commit.records.filter(({ kind }) => kind === 'job');
        const whole = { ...commit, states: jobs.map(({ value }) => stateOf(value)) };
        const known = withoutDeleted(whole);
        if (this.#readsSinceCommit > 1) world.count('commit gathered');
        this.#readsSinceCommit = 0;
        if (admits) {
          world.count('commit by the shortcut');
          world.tell(
            'journalled',
            known.history.flatMap(({ report }) => (report ? { type: 'report', report } : [])),
          );
        }
        world.tell('written', whole, this.#processes.get(by));
        world.tell('committed', known, this.#processes.get(by));
        for (const jobId of purgedJobs) {
          world.tell('deleted', jobId);
          world.deleted.add(jobId);
        }
      },
    });
  }

  get writer(): Process | undefined {
    return this.#processes.get(this.database.holder);
  }

  open(): Store {
    const { process, scheduler } = world;
    const line = { freeAtMs: 0 };
    const channel: Channel = {
      call: (name, work) =>
        new Promise((resolve, reject) => {
          const settle = (reply: Reply): void =>
            'result' in reply ? resolve(reply.result as never) : reject(reply.error);
          if (process.state === 'dead') return;
          if (name === 'read' && this.writer === process) world.tell('journalRead', process);
          if (name === 'get' && this.writer === process) world.tell('writerAwake');
          if (this.#remote) this.#send(name, work, line, settle);
          else settle(this.#serve(name, work));
          if (name === 'commit' || name === 'append') world.tempt(0.25);
        }),
      notify: (work) => void scheduler.after(0, process, work),
    };
    this.#processes.set(channel, process);
    process.onExit.add(() => this.database.disconnect(channel));
    return this.database.connect(channel);
  }

  /** One connection's calls are served, and answered, in their order. */
  #send(name: keyof Store, work, line: { freeAtMs: number }, settle: (reply: Reply) => void): void {
    const { process, scheduler, random } = world;
    const slow = world.suffers('reorder: store', WEIGHTS[name] ?? 0.2, name);
    const delayMs = slow ? random.between(100, 4000) : random.between(0, 2);
    // The connection is reset, and what was sent on it still arrives, after later calls.
    const abandoned = slow && (name === 'commit' || name === 'append') && random.chance(0.5);
    if (abandoned) world.later(delayMs, () => this.#serve(name, work));
    line.freeAtMs = Math.max(line.freeAtMs, world.nowMs + (abandoned ? 0 : delayMs));
    world.later(line.freeAtMs - world.nowMs, () => {
      const reply = abandoned ? failure('connection was reset') : this.#serve(name, work);
      scheduler.after(1, process, () => settle(reply));
    });
  }

  #serve(name: keyof Store, work: () => unknown): Reply {
    const weight = WEIGHTS[name];
    if (weight && world.nowMs < this.fullUntilMs) return failure('is full');
    if (weight && world.suffers('failed write: store', weight, name)) return failure('failed');
    try {
      const result = work();
      if (name === 'acquire') this.#readsSinceCommit = 0;
      if (name === 'read' && result.length > 0) this.#readsSinceCommit++;
      const lost = world.suffers('lost reply: store', weight ?? 0.2, name);
      return lost ? failure('did not answer') : { result };
    } catch (error) {
      if (name === 'commit') world.count('stale commit refused');
      return { error };
    }
  }
}
