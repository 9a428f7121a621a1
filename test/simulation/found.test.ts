// Bugs that the simulation found. A seed means another run after any change, so each is retold here.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connectBridge } from '../../agents-bridge/connection.ts';
import { Runner } from '../../agents-bridge/headless/runner.ts';
import { Orders } from '../../agents-bridge/orders.ts';
import { Markers } from '../../agents-bridge/panes/markers.ts';
import { Panes } from '../../agents-bridge/panes/panes.ts';
import { Groups } from '../../client/groups.ts';
import { Collector } from '../../client/spool/collector.ts';
import { writeToSpool } from '../../client/spool/spool.ts';
import { Connection } from '../../client/transport/connection.ts';
import { Waiting } from '../../client/waiting.ts';
import { JobwireError } from '../../protocol/errors.ts';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { Topics } from '../../protocol/topics.ts';
import { sweepWorkers } from '../../registry/engine/workers.ts';
import { Engine } from '../rules/engine.ts';

const topics = new Topics('jobwire');
const nothing = () => undefined;

function newFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'jobwire-found-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** A connection on which the test plays the broker. */
function stubConnection() {
  const handlers: any[] = [];
  const connection: any = {
    topics,
    hasToken: true,
    closed: new AbortController().signal,
    subscribe: async (_filter, handler) => void handlers.push(handler),
    publish: async () => undefined,
    ...{ unsubscribe: nothing, close: nothing, onUnfit: nothing },
    ...{ onReconnect: () => nothing, onClose: () => nothing },
  };
  const deliver = (message: object) => handlers.at(-1)('', Buffer.from(JSON.stringify(message)));
  return { connection, deliver };
}

test("D1: a revoked claim stays revoked after the job's end, for a run that thaws", () => {
  const folder = newFolder();
  const [frozen, successor] = [new Markers(folder, 'old'), new Markers(folder, 'new')];
  const order: any = { job_id: 'j', rank: 1 };
  const claim = { id: 1, kind: 'prompt', run: 'old' } as const;

  expect(successor.revoke(order, claim)).toBe(true);
  successor.remove(order, claim);
  expect(frozen.create(order, claim, { typed: true, baseline: [] })).toBe(false);
});

test('J6: what a pane prints while it cannot be read is progress', async () => {
  const pane = { id: 'tmux:a', foreground: 'program', cursorRow: null, commandLines: [] };
  let shown: any[] = [];
  const find = () => (shown[0] ? { result: 'found', pane: shown[0] } : { result: 'unsure' });
  const panes = new Panes([{ scheme: 'tmux', look: async () => ({ panes: shown, find }) } as any]);
  const holders = new Map<string, any>([['tmux:a', { job_id: 'j', agent: 'generic' }]]);

  for (const screen of ['one', null, 'one\ntwo']) {
    shown = screen ? [{ ...pane, screen }] : [];
    await panes.look(holders, { detect: nothing } as any);
  }
  expect(panes.find('tmux:a')).toMatchObject({ watch: { progressCount: 1 } });
});

test('J9: a sleep of the host does not age a spooled report', async () => {
  const [folder, sleepMs] = [newFolder(), 8 * 3_600_000];
  const publish = vi.fn();
  const collector = new Collector({ topics, publish });
  collector.watch(folder, 'j');
  writeToSpool(folder, 'j', 'r', '{"event":"progress"}');
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + sleepMs);
  onTestFinished(() => clock.mockRestore());

  await collector.collect();
  expect(JSON.parse(publish.mock.calls[0][1]).spool_age_ms).toBeLessThan(sleepMs / 100);
});

test('a retried job that still holds its paths goes ahead of one that waits for them', async () => {
  const { command, pass, state } = new Engine();
  const reserve = [{ repo: '/r', path: 'src', fold: false }];
  command('submit', 'first', { reserve });
  command('submit', 'second', { reserve });
  pass(DEFAULT_LIMITS.idle_timeout_ms);
  command('retry', 'first', {});

  expect(state('first')).toMatchObject({ attempt: 2, status: 'pending', reason: null });
  expect(state('second')?.reason).toBe('reserving');
});

test('D2: the queue moves on when its holder is retried', async () => {
  const engine = new Engine();
  const { apply, command, pass, state } = engine;
  engine.bridge('b');
  const see = (job_id: string, seen: object) => {
    const items = [{ job_id, attempt: 1, revision: 0, ...seen }];
    apply({ type: 'observations', bridge: 'b', run: 'r', items });
  };
  for (const id of ['first', 'second']) {
    command('submit', id, { target: 'b/tmux:a' });
    see(id, { kind: 'located', pane: 'p', workdir: null });
  }
  engine.deliver('first');
  pass(DEFAULT_LIMITS.timeout_ms);
  expect([state('first')?.reason, state('second')?.reason]).toEqual(['deadline', 'queued']);

  command('retry', 'first', {});
  expect(state('second')?.reason).toBe('checking');
});

test('a late order for a deleted job does not displace that of a new job with its id', () => {
  const orders = new Orders({} as any, {} as any, {} as any);
  const order = { job_id: 'j', task: 'locate', workdir: null, approvals: [] };
  const take = (rank: number, revision: number) => {
    orders.take({ ...order, rank, revision } as any);
    return orders.active().map((job) => job.order.rank);
  };
  expect([take(1, 9), take(4, 1), take(1, 10)]).toEqual([[1], [4], [4]]);

  // A mesh that has lost its store counts from 1 again.
  orders.reconnected();
  expect(take(1, 1)).toEqual([1]);
});

test.for([
  ['cancel', 'running'],
  ['retry', 'error'],
])('%s of a group goes on past a job that --keep has just deleted', async ([command, status]) => {
  const kept = new Set(['a', 'b', 'c']);
  const mesh = {
    async *list() {
      for (const job_id of kept) yield { job_id, status, start: [] };
    },
    async [command](job_id: string) {
      kept.delete(job_id);
      if (job_id === 'b') throw new JobwireError('UNKNOWN_JOB', 'It is gone.');
      return job_id;
    },
  };
  const onRefusal = (error) => expect.unreachable(error.message);
  const groups = new Groups(mesh as any, {} as any);
  expect(await groups[command]('g', { onRefusal })).toEqual(['a', 'c']);
});

test('P3: a wait does not end on an outcome that is retained from before a retry', async () => {
  const { connection, deliver } = stubConnection();
  const job = { job_id: 'j', workdir: null, approvals: [] };
  const retried = { ...job, revision: 2, attempt: 2, status: 'pending', final: false };
  const query = () => new Promise((resolve) => setImmediate(resolve, retried));
  const heard: number[] = [];
  const waiting = new Waiting(connection, { query } as any);
  const outcome = waiting.until('j', (state) => state.final, {
    onState({ revision }) {
      heard.push(revision);
      const done = { ...retried, revision: 3, status: 'completed', final: true };
      if (revision === 2) setImmediate(deliver, done);
    },
  });

  deliver({ ...job, revision: 1, attempt: 1, status: 'error', final: true });
  expect([(await outcome).status, heard]).toEqual(['completed', [1, 2, 3]]);
});

test('P3: nor on late copies of what an earlier wait has heard', async () => {
  const { connection, deliver } = stubConnection();
  const running = { job_id: 'j', workdir: null, approvals: [], revision: 1, status: 'running' };
  const failed = { ...running, revision: 2, status: 'error', final: true };
  const query = async () => ({ ...failed, revision: 4, status: 'completed' });
  const waiting = new Waiting(connection, { query } as any);
  const outcomes = [];
  for (const _ of ['before the retry', 'after it']) {
    const outcome = waiting.until('j', (state) => state.final, {});
    for (const state of [running, failed]) deliver(state);
    outcomes.push((await outcome).status);
  }
  expect(outcomes).toEqual(['error', 'completed']);
});

test.for([0, 3_600_000])(
  'a bridge gives way to a live run %i ms later, never to a dead one',
  async (leadMs) => {
    vi.useFakeTimers({ toFake: ['Date', 'performance'] });
    onTestFinished(() => void vi.useRealTimers());
    const { connection, deliver } = stubConnection();
    let connect;
    const open = vi.spyOn(Connection, 'open').mockImplementation(async ({ will }) => {
      connect = will;
      connect();
      return connection;
    });
    const { replaced, close } = await connectBridge({}, 'b', 'mine');
    onTestFinished(() => close().then(() => open.mockRestore()));
    const other = { online: false, run: 'other', host: 'h' };
    const aheadBy = (ms: number) => new Date(Date.now() + ms).toISOString();

    deliver({ ...other, connection_id: 'c1', started_at: aheadBy(5000) });
    connect();
    for (const connection_id of ['c2', 'c0'])
      deliver({ ...other, connection_id, started_at: aheadBy(5000) });
    connect();
    deliver({ ...other, connection_id: 'c2', started_at: aheadBy(5000) });
    // A live one would have taken the connection again long before.
    vi.advanceTimersByTime(8000);
    deliver({ ...other, connection_id: 'c3', started_at: aheadBy(5000) });
    expect(replaced.aborted).toBe(false);
    connect();
    // An earlier run takes the connection too, and may be giving way to this one.
    deliver({ ...other, run: 'third', connection_id: 'd1', started_at: aheadBy(-60_000) });
    for (const connection_id of ['c4', 'c5']) {
      connect();
      deliver({ ...other, connection_id, started_at: aheadBy(5000) });
    }
    vi.advanceTimersByTime(8000);
    deliver({ ...other, connection_id: 'c6', started_at: aheadBy(leadMs) });
    expect(replaced.aborted).toBe(false);
    connect();
    deliver({ ...other, connection_id: 'c7', started_at: aheadBy(leadMs) });
    expect(replaced.aborted).toBe(true);
  },
);

// A command that is sent again is answered with the job as it is by then.
test.for([
  ['retry', 'as asked', {}, [1, 2]],
  ['retry', 'retried by a person', { attempt: 3, cause: 'retry' }, [1]],
  ['retry', 'sent back by its check', { attempt: 3, cause: 'check_failed' }, [1]],
  ['retry', 'cancelled', { evidence: { kind: 'decision' } }, [1]],
  ['start', 'retried by a person', { attempt: 2, cause: 'retry' }, []],
  ['start', 'cancelled', { evidence: { kind: 'decision' } }, []],
])(
  'a runner runs only the attempt that it asked for, when the reply to %s finds the job %s',
  async ([late, , change, wanted]) => {
    const state = { job_id: 'j', attempt: 1, status: 'running', evidence: { kind: 'runner' } };
    const command = async (name: string) => ({
      ...{ ...state, attempt: name === 'retry' ? 2 : 1 },
      ...(name === late && change),
    });
    const waiting = { until: () => new Promise(nothing) };
    const session = { connection: stubConnection().connection, requests: { command }, waiting };
    const parts = { session, run: { retries: 1 }, limits: DEFAULT_LIMITS, tell: nothing };
    const runner = new Runner(parts, state);
    const ran: number[] = [];
    vi.spyOn(runner, 'conclude').mockImplementation(async () => {
      ran.push(runner.state.attempt);
      return { retryBecause: 'It stalled.' };
    });

    await runner.run();
    expect(ran).toEqual(wanted);
  },
);

test('J10: a run that is cut off together with its bridge is lost, and not idle', () => {
  const mesh = new Engine();
  mesh.bridge('b');
  const run = { argv: ['command'], format: 'text', retries: 0, accept_partial: false };
  mesh.command('submit', 'j', { run, workdir: '/w', limits: { idle_timeout_ms: 1500 } });
  mesh.command('start', 'j', { attempt: 1 });
  mesh.bridge('b', false);

  mesh.pass(DEFAULT_LIMITS.heartbeat_timeout_ms - 1);
  expect(mesh.standing('j')).toBe('running/');
  mesh.pass(1);
  expect(mesh.standing('j')).toBe('lost/runner_gone');
});

describe('a worker that is in doubt', () => {
  /** The worker has been sent the job `a`. */
  function meshWithWorker() {
    const mesh = new Engine();
    mesh.context.isInTouch = true;
    const status = { online: true, run: 'r', role: 'w' };
    const join = () => mesh.apply({ type: 'worker', name: 'bot', status });
    const submit = (id: string) => mesh.command('submit', id, { role: 'w' });
    const giveUp = () => {
      mesh.pass(DEFAULT_LIMITS.delivery_grace_ms);
      sweepWorkers(mesh.context);
    };
    join();
    submit('a');
    return { mesh, join, submit, giveUp };
  }

  test.for([
    ['started', 'running'],
    ['progress', 'running'],
    ['started', 'cancelled'],
  ])('is not kept busy by a "%s" that comes after its result on a %s job', ([event, status]) => {
    const { mesh, join, submit } = meshWithWorker();
    mesh.report('a', 'started');
    if (status === 'cancelled') mesh.command('cancel', 'a');
    mesh.apply({ type: 'broker_started' });
    mesh.report('a', 'completed');
    mesh.report('a', event);
    join();
    submit('next');
    expect(mesh.standing('next')).toBe('pending/sent');
  });

  test('is not kept busy by a report on the job before the one that it missed', () => {
    const { mesh, join, submit, giveUp } = meshWithWorker();
    mesh.report('a', 'completed');
    submit('missed');
    giveUp();
    mesh.report('a', 'started');
    join();
    submit('next');
    expect(mesh.standing('next')).toBe('pending/sent');
  });

  test('has the job that it was slow to answer, also a cancelled one, until its result', () => {
    const { mesh, submit, giveUp } = meshWithWorker();
    giveUp();
    mesh.command('cancel', 'a');
    submit('next');
    expect(mesh.standing('next')).toBe('pending/no_agent');
    mesh.report('a', 'started');
    expect(mesh.standing('next')).toBe('pending/pool');
    mesh.report('a', 'completed');
    expect(mesh.standing('next')).toBe('pending/sent');
  });
});
