import { commandSchemas } from '../../protocol/commands.ts';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { Topics } from '../../protocol/topics.ts';
import { applyEntry } from '../../registry/engine/apply.ts';
import { drain } from '../../registry/engine/commit.ts';
import { Context } from '../../registry/engine/context.ts';
import { openGates, sweepClocks } from '../../registry/engine/sweep.ts';
import { paneOf } from '../../registry/rules/job.ts';
import { stateOf } from '../../registry/rules/state.ts';
import { EPOCH, QUIET } from './given.ts';

/** Several jobs in a registry's memory, with no store or broker, on a clock that the test winds. */
export class Engine {
  readonly errors: any[] = [];
  readonly context = new Context({
    topics: new Topics('jobwire'),
    policy: { defaults: DEFAULT_LIMITS, quota: 10, staleMs: 1e9, evictMs: 1e9 } as any,
    log: { error: (fields) => this.errors.push(fields) } as any,
  });
  readonly now = Object.assign(this.context.now, { wallMs: EPOCH }) as any;
  #keys = 0;

  job = (id: string) => this.context.jobs.get(id) as any;
  state = (id: string): any => this.job(id) && stateOf(this.job(id));
  standing = (id: string) => `${this.state(id).status}/${this.state(id).reason ?? ''}`;
  commit = () => drain(this.context);

  apply = (entry) => {
    applyEntry(this.context, entry);
    openGates(this.context);
  };

  /** Gives the reply. */
  command = (name: string, job_id: string, given: object = {}) => {
    const body = commandSchemas[name].parse({ job_id, prompt: 'p', ...given });
    const origin = { host: 'h', folder: null, job_id };
    const key = `k${++this.#keys}`;
    const command = { name, body, origin, key, request_id: key, client: 'c' };
    this.apply({ type: 'command', command });
    return JSON.parse(this.context.batch.replies.at(-1)?.payload ?? '');
  };

  report = (jobId: string, event: string, more: object = {}) =>
    this.apply({ type: 'report', jobId, report: { event, ...more } });

  pass = (ms: number) => {
    this.now.meshMs += ms;
    this.now.wallMs += ms;
    sweepClocks(this.context);
    openGates(this.context);
  };

  bridge(name: string, online = true, more = {}) {
    const status = { online, connection_id: 'c', run: 'run1', started_at: '', host: 'h', ...more };
    this.apply({ type: 'bridge', bridge: name, status });
  }

  /** A ready agent with the role `w`, in a pane and a folder of its own name. */
  colleague(name: string, bridge: string) {
    const place = { target: `tmux:${name}`, pane: name, folder: `/${name}`, bridge };
    const liveness = { agent_id: `pane-${name}`, ...place, status: 'idle', ready: true };
    this.apply({ type: 'liveness', agentId: liveness.agent_id, liveness });
    this.command('register', name, { name, role: 'w', target: place.target, pane: name });
  }

  see(id: string, seen: object) {
    const { attempt, orderRevision: revision, bridge } = this.job(id);
    const items = [{ job_id: id, attempt: attempt.number, revision, ...seen }];
    this.apply({ type: 'observations', bridge: bridge.name, run: 'run1', items });
  }

  look = (id: string, look: object = {}) => this.see(id, { kind: 'look', ...QUIET, ...look });

  /** Takes a job at the head of its queue as far as `running`. */
  deliver(id: string) {
    this.look(id, { typeable: true });
    this.see(id, { kind: 'typed', typing: paneOf(this.job(id))?.claim?.id, outcome: 'sent' });
    this.see(id, { kind: 'confirmed', by: 'busy_marker' });
  }
}
