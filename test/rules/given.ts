import { commandSchemas } from '../../protocol/commands.ts';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { dueAtMs } from '../../registry/rules/clocks.ts';
import { submit } from '../../registry/rules/create.ts';
import { type Job, paneOf } from '../../registry/rules/job.ts';
import { observe } from '../../registry/rules/observations.ts';
import { advanceQueue } from '../../registry/rules/queue.ts';
import { applyReport, fingerprintOf } from '../../registry/rules/reports.ts';
import { stateOf } from '../../registry/rules/state.ts';
import { expire } from '../../registry/rules/verdicts.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const EPOCH = Date.UTC(2030, 0, 1);

export const QUIET = {
  agent: 'codex',
  condition: 'ready',
  why: '',
  typeable: false,
  at_prompt: false,
  life: null,
  progress: false,
  reset_at_ms: null,
};

/** One job under the pure rules, on a clock that the test winds. */
export class Story {
  job!: Job;
  ms = 0;
  history: any[] = [];
  alerts: string[] = [];
  blobs: Record<string, string | null> = {};
  /** What the bridge answers when a verdict asks it to look. Null: it does not answer. */
  answer: object | null = {};

  constructor(body: object = {}, rank = 1) {
    const parsed = commandSchemas.submit.parse({ prompt: 'secret prompt', ...body });
    const origin = { host: 'h', folder: null, job_id: `j${rank}` };
    const bridge = parsed.target ? { name: 'b', online: true } : null;
    this.take(submit({ body: parsed, origin, rank, defaults: DEFAULT_LIMITS, bridge }, this.now));
  }

  /** A job at the head of its pane's queue. */
  static waiting(body: object = {}) {
    const story = new Story({ target: 'tmux:a', ...body }).see({
      kind: 'located',
      pane: 'p',
      workdir: '/w',
    });
    return story.take(advanceQueue([story.job], story.now)[0]);
  }

  static typed(body: object = {}, outcome = 'sent') {
    return Story.waiting(body).look({ typeable: true }).typed(outcome);
  }

  static running(body: object = {}) {
    return Story.typed(body).see({ kind: 'confirmed', by: 'busy_marker' });
  }

  get now() {
    return { meshMs: this.ms, wallMs: EPOCH + this.ms };
  }

  get state() {
    return stateOf(this.job);
  }

  get claim() {
    return paneOf(this.job)?.claim;
  }

  get outcome() {
    return this.history.at(-1).outcome;
  }

  take(step) {
    if ('refusal' in step) throw new Error(step.refusal.code);
    // Frozen, so that a rule that changes its input throws.
    this.job = step.job;
    for (const part of [step.job, step.job.attempt, step.job.work, step.job.elapsedMs])
      Object.freeze(part);
    if (step.history) this.history.push(step.history);
    this.alerts.push(...step.alerts.map((alert) => alert.kind));
    Object.assign(this.blobs, step.blobs);
    return this;
  }

  apply(rule, ...inputs) {
    return this.take(rule(this.job, ...inputs, this.now));
  }

  report(event: any, more: object = {}) {
    const report = { event, ...more };
    const print = fingerprintOf(report);
    return this.apply(
      applyReport,
      report,
      !!print && this.history.some((entry) => entry.fingerprint === print),
    );
  }

  see(seen: object, run = 'run1') {
    const about = {
      job_id: this.state.job_id,
      attempt: this.state.attempt,
      revision: this.job.orderRevision,
    };
    return this.apply(
      observe,
      { ...about, ...seen },
      { run, paneHeld: false, screen: 'the screen' },
    );
  }

  look(look: object = {}, run?: string) {
    return this.see({ kind: 'look', ...QUIET, ...look }, run);
  }

  typed(outcome: string) {
    return this.see({ kind: 'typed', typing: this.claim?.id ?? 0, outcome });
  }

  /** Lets time pass, sweeping whenever a clock is due. */
  after(ms: number) {
    const end = this.ms + ms;
    for (let rounds = 0; dueAtMs(this.job) <= end; rounds++) {
      if (rounds > 10_000) throw new Error('the sweep does not settle');
      this.ms = Math.max(this.ms, dueAtMs(this.job));
      this.apply(expire, 'the screen');
      if (this.job.probe === 'asked' && this.answer) this.look(this.answer);
    }
    this.ms = end;
    return this;
  }
}
