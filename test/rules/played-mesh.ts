import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { checkMessage } from '../../protocol/journal.ts';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { Topics } from '../../protocol/topics.ts';
import { Registry } from '../../registry/engine/registry.ts';
import { openSqliteStore } from '../../store/sqlite.ts';
import { until } from '../support/processes.ts';

const topics = new Topics('jobwire');
const STEP_MS = 50;
const LOOK = { agent: null, condition: 'ready', why: '', life: null, reset_at_ms: null };
const READY = { ...LOOK, kind: 'look', typeable: true, at_prompt: true, progress: false };

/** A real registry on a real store. The test plays the broker, the clients and the bridges. */
export async function playedMesh(policy = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'jobwire-played-'));
  const store = await openSqliteStore(join(folder, 'jobwire.db'));
  const retained = new Map<string, any>();
  const heard: any[] = [];
  const logged: any[] = [];
  let ask: any;
  let requests = 0;
  const link = {
    async publish(topic: string, payload: string, retain: boolean) {
      const message = payload ? JSON.parse(payload) : undefined;
      if (retain) retained.set(topic, message);
      heard.push({ topic, bytes: Buffer.byteLength(payload), ...message });
    },
    async subscribe(_filter, handle) {
      ask = handle;
    },
    onReconnect() {},
    isHealthy: () => true,
  };
  const limits = { retentionMs: 1e9, staleMs: 1e9, evictMs: 1e9, keepMs: null, quota: 10 };
  const log: any = { info() {}, warn() {}, error: (fields) => logged.push(fields) };
  const rules = { defaults: DEFAULT_LIMITS, ...limits, ...policy };
  // Time passes only in `eventually`, so that no limit runs out while a slow machine sets a scene.
  let passedMs = 0;
  const beganMs = Date.now();
  const time = { monotonicMs: () => passedMs, wallMs: () => beganMs + passedMs };
  const start = () => Registry.start({ store, link, topics, policy: rules, time, log });
  let registry = await start();
  onTestFinished(async () => {
    await registry.stop();
    await store.close();
    rmSync(folder, { recursive: true });
  });
  const replyTo = (id: string) => until(() => heard.find((one) => one.request_id === id));

  const mesh = {
    heard,
    logged,
    state: (id: string) => retained.get(topics.of('state', id)),
    order: (id: string, bridge = 'b') => retained.get(topics.of('order', bridge, id)),
    standing: (id: string) => `${mesh.state(id)?.status}/${mesh.state(id)?.reason ?? ''}`,
    eventually: (look: () => unknown) =>
      expect.poll(
        async () => {
          passedMs += STEP_MS;
          await mesh.query('approvals', {});
          return look();
        },
        { timeout: 30_000, interval: 20 },
      ),
    reaches: (id: string, standing: string) =>
      mesh.eventually(() => mesh.standing(id)).toBe(standing),
    alerts: () => heard.filter(({ topic }) => topic === topics.of('alerts')),

    /** A query is answered only when all that was sent before it is committed and published. */
    async query(name: string, body: object, client = 'c') {
      const request_id = `r${++requests}`;
      ask(topics.of('query', name, client), Buffer.from(JSON.stringify({ request_id, body })));
      const { result, error } = await replyTo(request_id);
      return result ?? error;
    },
    async send(topic: string, message: object, more = {}) {
      const checked = checkMessage(topics.parse(topic), Buffer.from(JSON.stringify(message)));
      if ('problem' in checked) throw new Error(JSON.stringify(checked.problem));
      await store.append([{ ...checked.value, ...more }]);
      await mesh.query('approvals', {});
    },
    async command(name: string, body: object, job_id = 'unused') {
      const request_id = `r${++requests}`;
      const origin = { host: 'h', folder: null, job_id };
      await mesh.send(topics.of('command', name, 'c'), {
        request_id,
        key: request_id,
        origin,
        body,
      });
      const { result, error } = heard.find((one) => one.request_id === request_id) ?? {};
      return result ?? error;
    },
    submit: (id: string, more = {}) => mesh.command('submit', { prompt: `Do ${id}`, ...more }, id),
    retry: (job_id: string) => mesh.command('retry', { job_id }),
    report: (id: string, event: string, more = {}) =>
      mesh.send(topics.of('events', id), { event, ...more }),

    bridge(name: string, online = true, starts = true) {
      const status = { online, connection_id: 'c', run: 'run1', started_at: '', host: 'h', starts };
      return mesh.send(topics.of('bridgeStatus', name), status);
    },
    /** An agent with the role `w`, in a pane and a folder of its own name. */
    async colleague(name: string, bridge = 'b', ready = true) {
      const place = { target: `tmux:${name}`, pane: name, folder: `/${name}`, bridge };
      const seen = { kind: 'codex', status: 'idle', ready, evidence: 'screen', job_id: null };
      const liveness = {
        agent_id: `p-${name}`,
        ...place,
        ...seen,
        observed_at: '',
        expires_at: '',
      };
      await mesh.send(topics.of('liveness', liveness.agent_id), liveness);
      await mesh.command('register', { name, role: 'w', target: place.target, pane: name });
    },
    see(job_id: string, seen: object, bridge = 'b', run = 'run1') {
      const { attempt, revision } = mesh.order(job_id, bridge);
      const items = [{ job_id, attempt, revision, ...seen }];
      return mesh.send(topics.of('observations', bridge), { run, items });
    },
    locate: (id: string, pane = 'p') =>
      mesh.see(id, { kind: 'located', pane, workdir: `/${pane}` }),
    look: (id: string, more = {}, bridge = 'b') => mesh.see(id, { ...READY, ...more }, bridge),
    typed: (id: string, outcome: string, run?: string) =>
      mesh.see(id, { kind: 'typed', typing: mesh.order(id).typing.id, outcome }, 'b', run),
    async deliver(id: string) {
      await mesh.look(id);
      await mesh.typed(id, 'sent');
      await mesh.see(id, { kind: 'confirmed', by: 'busy_marker' });
    },

    /** Restarts the registry on a record that no rule could have written. */
    async damage(id: string, fields: object) {
      await registry.stop();
      const [job] = await store.get<any>('job', [id]);
      const index = { rank: job.rank, tag: null };
      const records = [{ kind: 'job', id, value: { ...job, ...fields }, live: true, index }];
      const empty = { purgedJobs: [], deletions: [], history: [], blobs: [] };
      await store.commit({ ...(await store.acquire()), ...empty, records } as any);
      registry = await start();
    },
  };
  await mesh.bridge('b');
  return mesh;
}
