// One part of the registry must not undo what another relies on.
import { describe, expect, test } from 'vitest';
import { MAX_MESSAGE_BYTES } from '../../protocol/basics.ts';
import { playedMesh } from './played-mesh.ts';

const SRC = [{ repo: '/r', path: 'src', fold: false }];
const IN_PANE = { target: 'tmux:a' };
const SHORT_DEADLINE = { limits: { timeout_ms: 700 } };

const untilDeleted = (mesh, job_id: string) =>
  mesh.eventually(async () => (await mesh.query('status', { job_id })).code).toBe('UNKNOWN_JOB');

describe('J15: only a result closes a job early', () => {
  const GATES = {
    reserving: async (mesh) => {
      await mesh.submit('first', { reserve: SRC });
      await mesh.submit('j', { reserve: SRC });
    },
    after: async (mesh) => {
      await mesh.submit('first');
      await mesh.submit('j', { after: ['first'] });
    },
    no_agent: (mesh) => mesh.submit('j', { role: 'w' }),
    locating: (mesh) => mesh.submit('j', IN_PANE),
    queued: async (mesh) => {
      for (const id of ['first', 'j']) await mesh.submit(id, IN_PANE).then(() => mesh.locate(id));
    },
    checking: (mesh) => mesh.submit('j', IN_PANE).then(() => mesh.locate('j')),
  };

  test.for(Object.keys(GATES))('a job that is pending/%s stays so', async (reason) => {
    const mesh = await playedMesh();
    await GATES[reason](mesh);
    for (const event of ['started', 'progress', 'permission_required']) {
      await mesh.report('j', event);
      expect(mesh.standing('j')).toBe(`pending/${reason}`);
    }
    await mesh.report('j', 'completed');
    expect(mesh.standing('j')).toBe('completed/');
  });

  test('a report counts while the prompt is being typed, unless it never was', async () => {
    const mesh = await playedMesh();
    await GATES.checking(mesh);
    await mesh.look('j');
    await mesh.report('j', 'progress');
    expect(mesh.standing('j')).toBe('running/');
    await mesh.typed('j', 'not_sent');
    await mesh.look('j');
    expect(mesh.order('j').typing).toMatchObject({ id: 2, kind: 'prompt' });
  });
});

test.for([
  [{ data: 'd'.repeat(600_000) }, { detail: 'é'.repeat(300_000) }],
  [{ data: 'd'.repeat(1_048_000) }, { detail: 'short' }],
  [{ detail: 'd'.repeat(600_000) }, { hook: 'turn_failed', detail: 'e'.repeat(1_048_000) }],
])('every state that can be stored can be published (%#)', async ([first, second]) => {
  const mesh = await playedMesh();
  await mesh.submit('j');
  await mesh.report('j', 'progress', first);
  await mesh.report('j', 'progress', second);
  await mesh.report('j', 'completed', { detail: second.detail });
  await Promise.all([mesh.query('status', { job_id: 'j' }), mesh.query('list', { after: 0 })]);
  expect(mesh.standing('j')).toBe('completed/');
  expect(Math.max(...mesh.heard.map(({ bytes }) => bytes))).toBeLessThanOrEqual(MAX_MESSAGE_BYTES);
  expect((await mesh.query('output', { job_id: 'j', after: 0 })).text).toBe(second.detail);
});

describe('J17: a retry brings back the jobs that were cancelled only because of it', () => {
  test.for([1e9, 1])('down a chain, with final jobs in memory for %i ms', async (retentionMs) => {
    const mesh = await playedMesh({ retentionMs });
    await mesh.submit('a');
    await mesh.submit('b', { after: ['a'] });
    await mesh.submit('c', { after: ['b'] });
    await mesh.report('a', 'error');
    await mesh.submit('late', { after: ['a'] });
    expect(await mesh.query('status', { job_id: 'c' })).toMatchObject({ status: 'cancelled' });

    await mesh.retry('a');
    expect(['b', 'c', 'late'].map(mesh.standing)).toEqual(Array(3).fill('pending/after'));
    await mesh.report('a', 'completed', { attempt: 2 });
    expect(['b', 'c', 'late'].map(mesh.standing)).toEqual([
      'pending/',
      'pending/after',
      'pending/',
    ]);
    // Whoever was told the job's id knows of no second attempt.
    await mesh.report('b', 'completed');
    expect(mesh.standing('c')).toBe('pending/');
  });

  test('but none that a person cancelled, or that another failure still stops', async () => {
    const mesh = await playedMesh();
    for (const id of ['a', 'b']) await mesh.submit(id);
    await mesh.submit('both', { after: ['a', 'b'] });
    await mesh.submit('unwanted', { after: ['a'] });
    await mesh.command('cancel', { job_id: 'unwanted' });
    for (const id of ['a', 'b']) await mesh.report(id, 'error');
    await mesh.retry('a');
    expect(['both', 'unwanted'].map(mesh.standing)).toEqual([
      'cancelled/predecessor_failed',
      'cancelled/',
    ]);
    await mesh.retry('b');
    expect(mesh.standing('both')).toBe('pending/after');
  });

  test('a loop among them begins', async () => {
    const mesh = await playedMesh();
    await mesh.submit('a');
    await mesh.submit('loop', { after: ['a'], loop: { reviewer: 'human' } });
    await mesh.report('a', 'error');
    await mesh.retry('a');
    await mesh.report('a', 'completed', { attempt: 2 });
    expect(['loop', 'loop.w1'].map(mesh.standing)).toEqual(['running/', 'pending/']);
  });
});

describe('a rule that throws', () => {
  async function withDamagedFollower() {
    const mesh = await playedMesh();
    await mesh.submit('a', { reserve: SRC });
    await mesh.submit('b', { after: ['a'] });
    await mesh.submit('other');
    await mesh.damage('b', { inputs: null });
    return mesh;
  }

  test('commits nothing of a report, keeps it in the history, and stops no other job', async () => {
    const mesh = await withDamagedFollower();
    for (const id of ['a', 'a', 'other'])
      await mesh.report(id, 'completed', { result: 'The answer' });
    expect(['a', 'b', 'other'].map(mesh.standing)).toEqual([
      'pending/',
      'pending/after',
      'completed/',
    ]);
    expect((await mesh.query('reservations', { after: 0 })).items).toHaveLength(1);
    expect((await mesh.query('output', { job_id: 'a', after: 0 })).text).toBeNull();
    const { items } = await mesh.query('logs', { job_id: 'a', after: 0 });
    expect(items.at(-1)).toMatchObject({ outcome: 'refused', report: { result: 'The answer' } });
    expect(mesh.logged).toHaveLength(2);
    expect(mesh.alerts()).toMatchObject([{ kind: 'rule_failed', job_id: 'a' }]);
  });

  test('answers a command with an error', async () => {
    const mesh = await withDamagedFollower();
    const reply = await mesh.command('resolve', { job_id: 'a', status: 'completed' });
    expect([reply?.code, mesh.standing('a')]).toEqual(['INTERNAL', 'pending/']);
  });

  test("at one job's clock leaves the other clocks running", async () => {
    const mesh = await playedMesh();
    for (const id of ['a', 'b']) await mesh.submit(id, { limits: { timeout_ms: 1500 } });
    await mesh.damage('a', { openRequests: [{ dueAtMs: 0 }], approvals: [null] });
    await mesh.reaches('b', 'timed_out/deadline');
    expect([mesh.standing('a'), mesh.logged.length]).toEqual(['blocked/approval', 1]);
  });
});

test('a loop whose worker came from a pool has all its rounds', async () => {
  const mesh = await playedMesh();
  await mesh.colleague('ann');
  await mesh.submit('loop', { role: 'w', loop: { reviewer: 'human' } });
  for (const round of [1, 2, 3]) {
    expect(mesh.order(`loop.w${round}`)?.target).toBe('tmux:ann');
    await mesh.report(`loop.w${round}`, 'completed');
    await mesh.report(`loop.r${round}`, 'completed', { detail: 'FAIL' });
  }
  expect(mesh.standing('loop')).toBe('error/max_rounds');
});

describe('a leg and another job never have the same id', () => {
  const loop = { loop: { reviewer: 'human' } };

  test.for([1e9, 100])(
    'a loop is refused if one of its ids is taken, with a retention of %i ms',
    async (retentionMs) => {
      const mesh = await playedMesh({ retentionMs });
      await mesh.report('a.r3', 'completed', { result: 'Mine' });
      await mesh.eventually(() => !mesh.state('a.r3')).toBe(retentionMs === 100);

      expect(await mesh.submit('a', loop)).toMatchObject({
        code: 'CONFLICT',
        message: expect.stringContaining('a.r3'),
      });
      expect((await mesh.submit('a', { loop: { ...loop.loop, max_rounds: 2 } })).job_id).toBe('a');
    },
  );

  test('nor is one retried whose id was taken after it had been cancelled', async () => {
    const mesh = await playedMesh({ retentionMs: 100 });
    await mesh.submit('gate');
    await mesh.submit('a', { ...loop, after: ['gate'] });
    await mesh.command('cancel', { job_id: 'a' });
    await mesh.report('a.w1', 'completed');
    await mesh.eventually(() => mesh.state('a.w1')).toBeUndefined();

    expect((await mesh.retry('a')).message).toContain('a.w1');
  });

  test('no job takes an id that an unfinished loop may yet need', async () => {
    const mesh = await playedMesh();
    await mesh.submit('a', loop);

    expect((await mesh.submit('a.r1')).code).toBe('CONFLICT');
    await mesh.report('a.r1', 'started');
    expect(mesh.heard.filter(({ code }) => code === 'FORBIDDEN')).toHaveLength(1);
    expect((await mesh.submit('a.r4')).job_id).toBe('a.r4');
    await mesh.report('a.w1', 'completed');
    expect(mesh.state('a.r1').parent).toBe('a');
  });
});

describe('a job that takes the id of a deleted one is not taken for it', () => {
  /** Gives the last order that the first job had while it was open. */
  async function twice(job: object) {
    const mesh = await playedMesh({ keepMs: 100, retentionMs: 100 });
    await mesh.submit('a', job);
    const { job_id, rank, attempt, revision, launch } = mesh.order('a');
    await mesh.command('cancel', { job_id });
    if (launch) await mesh.see('a', { kind: 'exited', launch: 1, how: 'stopped', why: '' });
    await untilDeleted(mesh, job_id);
    await mesh.submit('a', job);
    return { mesh, old: { job_id, rank, attempt, revision } };
  }
  const started = { start: { agents: [{ name: 'codex' }] }, workdir: '/w' };

  test('when a bridge tells of the old one', async () => {
    const { mesh, old } = await twice(started);
    const failed = { kind: 'exited', launch: 1, how: 'cannot_run', why: '' };
    await mesh.see('a', { ...failed, ...old });
    expect(mesh.standing('a')).toBe('pending/starting');
    await mesh.see('a', { ...failed, rank: mesh.order('a').rank });
    expect(mesh.state('a').status).toBe('error');
  });

  test.for([
    ['launch', started, { number: 1 }],
    ['claim', IN_PANE, { typing: 1, run: 'run1' }],
  ] as const)('when a bridge asks whether the old %s stands', async ([name, job, body]) => {
    const { mesh, old } = await twice(job);
    if (name === 'claim') await mesh.locate('a').then(() => mesh.look('a'));
    const ask = (rank) => mesh.query(name, { job_id: 'a', rank, ...body }, 'jobwire-bridge-b');
    expect((await ask(old.rank)).code).toBe('CONFLICT');
    expect((await ask(mesh.order('a').rank)).code).toBeUndefined();
  });
});

test('a job is not retried once --keep has deleted one that it waits for, and is told so', async () => {
  const mesh = await playedMesh({ keepMs: 2000 });
  await mesh.submit('a');
  await mesh.command('cancel', { job_id: 'a' });
  await mesh.submit('timer', { limits: { timeout_ms: 1500 } });
  await mesh.reaches('timer', 'timed_out/deadline');
  await mesh.submit('b', { after: ['a'] });
  await untilDeleted(mesh, 'a');
  expect(await mesh.retry('b')).toEqual({
    code: 'UNKNOWN_JOB',
    message: 'Job b waits for job a, which has been deleted. Submit a new job.',
  });
});

describe('--keep deletes nothing that an unfinished job needs', () => {
  /** Waits until a job that ends now is deleted, and so all that ended before is due. */
  async function outlast(mesh, id: string) {
    await mesh.report(id, 'completed');
    await untilDeleted(mesh, id);
  }

  test('the answer of a job that it follows', async () => {
    const mesh = await playedMesh({ keepMs: 100 });
    for (const id of ['a', 'b']) await mesh.submit(id);
    await mesh.submit('c', { ...IN_PANE, after: ['a', 'b'] });
    await mesh.report('a', 'completed', { result: 'The answer of a' });
    await outlast(mesh, 'marker');
    await mesh.report('b', 'completed');
    await mesh.locate('c');
    await mesh.look('c');
    const claim = { job_id: 'c', typing: 1, run: 'run1', input: 0 };
    expect((await mesh.query('claim', claim, 'jobwire-bridge-b')).text).toBe('The answer of a');
    await outlast(mesh, 'c');
    expect((await mesh.query('status', { job_id: 'a' })).code).toBe('UNKNOWN_JOB');
  });

  test('nor a job whose agent has yet to be stopped', async () => {
    const mesh = await playedMesh({ keepMs: 100, retentionMs: 100 });
    await mesh.submit('a', { start: { agents: [{ name: 'codex' }] }, workdir: '/w' });
    await mesh.submit('marker');
    await mesh.command('cancel', { job_id: 'a' });
    await outlast(mesh, 'marker');
    expect(mesh.order('a').launch).toMatchObject({ number: 1, wanted: false });
    await mesh.see('a', { kind: 'exited', launch: 1, how: 'stopped', why: '' });
    await mesh.eventually(() => mesh.order('a')).toBeUndefined();
  });

  test('nor a cancelled job that a worker is still at, whose result frees it for the next', async () => {
    const mesh = await playedMesh({ keepMs: 100, retentionMs: 100 });
    await mesh.send('jobwire/workers/bot/status', { online: true, run: 'r', role: 'w' });
    for (const id of ['a', 'next']) await mesh.submit(id, { role: 'w' });
    const report = (event: string) =>
      mesh.send('jobwire/jobs/a/events', { event }, { worker: 'bot' });
    await report('started');
    await mesh.command('cancel', { job_id: 'a' });
    await outlast(mesh, 'marker');
    await report('completed');
    expect(mesh.standing('next')).toBe('pending/sent');
    await outlast(mesh, 'second-marker');
    expect((await mesh.query('status', { job_id: 'a' })).code).toBe('UNKNOWN_JOB');
  });

  test('nor the key of a command that its client may yet send again (J13)', async () => {
    const mesh = await playedMesh({ keepMs: 100 });
    const origin = { host: 'h', folder: null, job_id: 'unused' };
    const register = { request_id: 'first', key: 'first', origin, body: { name: 'ada' } };
    await mesh.send('jobwire/commands/register/c', register);
    await mesh.command('unregister', { name: 'ada' });
    await outlast(mesh, 'marker');
    await mesh.send('jobwire/commands/register/c', register);
    expect((await mesh.command('heartbeat', { name: 'ada' })).code).toBe('AGENT_NOT_FOUND');
  });

  test("the answer of a loop's worker, for as long as the loop is kept", async () => {
    const mesh = await playedMesh({ keepMs: 100 });
    await mesh.submit('loop', { loop: { reviewer: 'human' } });
    await mesh.submit('next', { after: ['loop'] });
    await mesh.report('loop.w1', 'completed', { result: 'The work' });
    await outlast(mesh, 'marker');
    await mesh.report('loop.r1', 'completed', { detail: 'PASS' });
    await outlast(mesh, 'second-marker');
    expect((await mesh.query('output', { job_id: 'loop', after: 0 })).text).toBe('The work');
  });

  test('nor a loop without its legs, so that its id is free only with theirs', async () => {
    const mesh = await playedMesh({ keepMs: 100, retentionMs: 100 });
    const submitLoop = () => mesh.submit('loop', { loop: { reviewer: 'human' } });
    await submitLoop();
    await mesh.submit('gate');
    await mesh.submit('next', { after: ['loop.w1', 'gate'] });
    await mesh.report('loop.w1', 'completed');
    await mesh.report('loop.r1', 'error');
    await outlast(mesh, 'marker');
    const ask = (job_id) => mesh.query('status', { job_id }).then((got) => got.code ?? got.status);
    const all = () => Promise.all(['loop', 'loop.w1', 'loop.r1'].map(ask));
    expect(await all()).toEqual(['error', 'completed', 'error']);

    await mesh.command('cancel', { job_id: 'next' });
    await mesh.eventually(all).toEqual(Array(3).fill('UNKNOWN_JOB'));
    await submitLoop();
    expect(await ask('loop.w1')).toBe('pending');
  });
});

test('a job that ends before any bridge has had its order gives up its turn', async () => {
  const mesh = await playedMesh();
  await mesh.bridge('b', false);
  await mesh.command('open_group', { name: 'night', folder: '/w', parallel: 1 });
  const paced = {
    start: { agents: [{ name: 'codex' }] },
    workdir: '/w',
    group: 'night',
    paced: true,
  };
  for (const id of ['a', 'b']) await mesh.submit(id, paced);
  await mesh.command('cancel', { job_id: 'a' });
  expect(mesh.standing('b')).toBe('pending/no_bridge');
  const loop = await mesh.submit('loop', { ...paced, loop: { reviewer: 'human' } });
  expect(loop.message).toContain('is no loop');
});

describe('a pool', () => {
  test('takes back a job whose bridge is gone before typing, but none that it may have typed', async () => {
    const mesh = await playedMesh();
    for (const name of ['ann', 'amy']) await mesh.colleague(name);
    for (const id of ['claimed', 'unclaimed']) await mesh.submit(id, { role: 'w' });
    await mesh.look('claimed');
    await mesh.bridge('far');
    for (const name of ['bob', 'ben']) await mesh.colleague(name, 'far');
    await mesh.bridge('b', false);
    expect(['claimed', 'unclaimed'].map((id) => mesh.state(id).target)).toEqual([
      'tmux:ann',
      'tmux:bob',
    ]);
    expect(mesh.order('unclaimed', 'b')).toBeUndefined();
  });

  async function retriedInPool() {
    const mesh = await playedMesh();
    await mesh.colleague('ann');
    await mesh.submit('j', { role: 'w', ...SHORT_DEADLINE });
    await mesh.submit('next', { after: ['j'] });
    await mesh.deliver('j');
    await mesh.colleague('ann', 'b', false);
    await mesh.reaches('j', 'timed_out/deadline');
    await mesh.retry('j');
    return mesh;
  }

  test("has an earlier attempt's spool collected, and its result withdraws the retry", async () => {
    const mesh = await retriedInPool();
    expect(mesh.standing('j')).toBe('pending/pool');
    expect(mesh.order('j')).toMatchObject({
      task: 'collect',
      workdir: '/ann',
      needs_credential: false,
    });
    await mesh.report('j', 'completed', { attempt: 1, spool_age_ms: 1 });
    expect(mesh.state('j')).toMatchObject({
      attempt: 1,
      late: true,
      target: 'tmux:ann',
      workdir: '/ann',
    });
    expect(mesh.standing('next')).toBe('pending/');
  });

  test('has it collected while the next attempt is in another folder too', async () => {
    const mesh = await retriedInPool();
    await mesh.colleague('bob');
    expect(mesh.order('j')).toMatchObject({ workdir: '/bob', earlier_workdirs: ['/ann'] });
  });
});

test.for([
  ['cancelled while it is typed', (mesh) => mesh.command('cancel', { job_id: 'a' })],
  ['timed out', (mesh) => mesh.reaches('a', 'timed_out/deadline')],
])(
  'behind a job that is %s and has no bridge, the next ends at its own limit',
  async ([, close]: any) => {
    const mesh = await playedMesh();
    await mesh.submit('a', { ...IN_PANE, ...SHORT_DEADLINE });
    for (const id of ['b', 'c'])
      await mesh.submit(id, { ...IN_PANE, limits: { ready_timeout_ms: 200 } });
    for (const id of ['a', 'b', 'c']) await mesh.locate(id);
    await mesh.look('a');
    await mesh.bridge('b', false);
    await close(mesh);
    for (const id of ['b', 'c']) await mesh.reaches(id, 'undelivered/not_ready');
    expect(mesh.state('b').detail).toMatch(/No bridge called \w+ is online/);
  },
);
