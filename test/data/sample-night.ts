import { pino } from 'pino';
import { digestOfToken } from '../../protocol/credentials.ts';
import { checkMessage } from '../../protocol/journal.ts';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { Topics } from '../../protocol/topics.ts';
import { Registry } from '../../registry/engine/registry.ts';
import type { Store } from '../../store/store.ts';
import { until } from '../support/processes.ts';

const HOUR_MS = 3_600_000;
const START_MS = Date.parse('2026-01-05T22:00:00Z');
const topics = new Topics('jobwire');

export const SAMPLE_TOKEN = 'jw_0123456789ab_sample-token-that-opens-only-the-fixtures';
export const ODD_TEXT = 'Größe 世界 🙂 "quoted" \\ \t\u2028\nsecond line';

/** Plays the clients and a bridge to a real registry, so no name in the store is this machine's. */
export class Stage {
  wallMs = START_MS;
  /** How much witnessed time each look at the clock adds. */
  tickMs = 0;
  /** One message to a turn of the registry, so that both stores get the same history. */
  stepwise = false;
  readonly #store: Store;
  #monotonicMs = 0;
  #keys = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  start(more: { keepMs?: number } = {}) {
    const link = {
      // Never acknowledged, so the messages that are still to be published stay in the store.
      publish: () => new Promise<void>(() => {}),
      subscribe: async () => {},
      onReconnect: () => {},
      isHealthy: () => true,
    };
    const policy = { defaults: DEFAULT_LIMITS, retentionMs: HOUR_MS, keepMs: null, quota: 10 };
    return Registry.start({
      store: this.#store,
      link,
      topics,
      policy: { ...policy, staleMs: HOUR_MS, evictMs: 2 * HOUR_MS, ...more },
      time: { monotonicMs: () => (this.#monotonicMs += this.tickMs), wallMs: () => this.wallMs },
      log: pino({ level: 'silent' }),
    });
  }

  async send(topic: string, message: object) {
    const checked = checkMessage(topics.parse(topic), Buffer.from(JSON.stringify(message)));
    if ('problem' in checked) throw new Error(JSON.stringify(checked.problem));
    await this.#store.append([checked.value]);
    if (this.stepwise) await this.applied();
  }

  command(name: string, body: object, job_id = 'unused') {
    const key = `key-${++this.#keys}`;
    const origin = { host: 'sample-host', folder: null, job_id };
    return this.send(topics.of('command', name, 'sample'), { request_id: key, key, origin, body });
  }

  submit(id: string, more = {}) {
    return this.command('submit', { prompt: `The prompt of ${id}: ${ODD_TEXT}`, ...more }, id);
  }

  report(id: string, event: string, more = {}) {
    return this.send(topics.of('events', id), { event, ...more });
  }

  observe(job_id: string, seen: object) {
    const items = [{ job_id, attempt: 1, revision: 0, ...seen }];
    return this.send(topics.of('observations', 'sample-host'), { run: 'run1', items });
  }

  applied() {
    return until(async () => (await this.#store.read('', 1)).length === 0);
  }
}

async function finishedJobs(stage: Stage) {
  await stage.submit('archived', { group: 'yesterday', title: ODD_TEXT });
  await stage.report('archived', 'completed', { result: `An old answer: ${ODD_TEXT}` });
  stage.wallMs += 2 * HOUR_MS;
  for (const id of ['done', 'failed', 'cancelled', 'retried']) {
    await stage.submit(id, { group: 'night: "one"' });
    await stage.report(id, 'started', { id: `${id}-1` });
  }
  await stage.report('done', 'completed', { data: { files: 3 }, result: `Answer: ${ODD_TEXT}` });
  await stage.report('failed', 'error', { detail: 'The tests fail.' });
  await stage.command('cancel', { job_id: 'cancelled' });
  await stage.report('retried', 'error', { result: 'The first answer' });
  await stage.command('retry', { job_id: 'retried' });
  for (const id of ['overdue', 'late']) await stage.submit(id, { limits: { timeout_ms: 1 } });
}

async function paneJobs(stage: Stage) {
  const at = new Date(stage.wallMs).toISOString();
  const [bridge, target, pane] = ['sample-host', 'tmux:review', 'sample-pane'];
  const status = { online: true, connection_id: 'c1', run: 'run1', started_at: at, host: bridge };
  await stage.send(topics.of('bridgeStatus', bridge), status);
  await stage.send(topics.of('liveness', 'pane1'), {
    ...{ agent_id: 'pane1', target, pane, bridge, kind: 'codex', status: 'working', ready: false },
    ...{ evidence: 'busy_marker', job_id: 'in-pane', observed_at: at, expires_at: at },
  });
  for (const [id, where] of [
    ['in-pane', pane],
    ['queued', pane],
    ['lost', 'other-pane'],
  ]) {
    await stage.submit(id, { target });
    await stage.observe(id, { kind: 'located', pane: where, workdir: null });
  }
  for (const id of ['in-pane', 'lost']) await stage.report(id, 'started');
  await stage.observe('lost', {
    ...{ kind: 'look', agent: null, condition: 'gone', why: 'The pane is gone.', life: null },
    ...{ typeable: false, at_prompt: false, progress: false, reset_at_ms: null, screen: '$ exit' },
  });
  await stage.submit('no-pane', { target: 'tmux:nowhere' });
  await stage.observe('no-pane', { kind: 'not_found', why: 'There is no such session.' });
  await stage.command('hold', { pane: 'held-pane', target: 'tmux:mine', held: true });
  await stage.submit('pooled', { role: 'reviewer' });
  await stage.submit('loop', { role: 'reviewer', loop: { reviewer: 'human' } });
}

async function teamWork(stage: Stage) {
  await stage.submit('asking');
  await stage.report('asking', 'permission_required', { detail: 'Deploy?', ask: { key: 'a' } });
  await stage.submit('follower', { after: ['asking'] });
  await stage.report('adopted', 'progress', { detail: 'Half way', id: 'adopted-1' });
  const run = { argv: ['agent'], format: 'text' };
  await stage.submit('headless', { run, limits: { heartbeat_timeout_ms: HOUR_MS } });
  await stage.command('start', { job_id: 'headless', attempt: 1 });
  const beat = { attempt: 1, seq: 1, progress: true, text: 'Half a reply' };
  await stage.send(topics.of('stream', 'headless'), beat);
  for (const name of ['worker', 'tester']) await stage.command('register', { name });
  const scopes = [{ repo: '/sample/repo', path: 'src', fold: false }];
  await stage.command('reserve', { agent: 'worker', scopes });
  await stage.command('send', { type: 'info', from: 'tester', to: 'worker', detail: 'All green' });
  const digest = digestOfToken(SAMPLE_TOKEN);
  await stage.command('grant', { id: '0123456789ab', digest, role: 'operator', name: 'sample' });
}

/** Leaves every kind of record, jobs in every status, and a journal that is not yet applied. */
export async function playSampleNight(store: Store) {
  const stage = new Stage(store);
  await store.identity();
  const registry = await stage.start();
  stage.stepwise = true;
  await finishedJobs(stage);
  stage.tickMs = 300;
  await until(
    async () => (await store.get<any>('job', ['late']))[0].outcome?.status === 'timed_out',
  );
  stage.tickMs = 0;
  await stage.report('late', 'completed', { detail: 'After all' });
  await paneJobs(stage);
  await teamWork(stage);
  await stage.submit('unapplied');
  await registry.stop();
  stage.stepwise = false;
  await stage.report('unapplied', 'completed', { result: 'Acknowledged, and only in the journal' });
  await stage.submit('journalled', { target: 'tmux:review' });
}

export const SAMPLE_STATUSES = {
  archived: 'completed',
  done: 'completed',
  failed: 'error',
  cancelled: 'cancelled',
  retried: 'pending',
  overdue: 'timed_out',
  late: 'completed',
  'in-pane': 'running',
  queued: 'pending',
  lost: 'lost',
  'no-pane': 'undelivered',
  pooled: 'pending',
  loop: 'running',
  asking: 'blocked',
  follower: 'pending',
  adopted: 'running',
  headless: 'running',
  unapplied: 'completed',
  journalled: 'pending',
};
