// Stores that the released build left, with a job open in every way that it knew.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { loadFixture } from '../data/dumps.ts';
import { all, UP } from '../data/showing.ts';
import { test } from '../support/world.ts';
import { JOB_TOKEN, KEYED, OPEN_JOBS, promptOf, SUBMISSIONS, shownBy } from './open-jobs.ts';
import { Bridge, Operator } from './players.ts';

/** The jobs whose prompt was still to be typed. No other may be typed, and none twice. */
const TO_TYPE = [
  ...['after', 'reserving', 'pooled', 'empty-pool', 'locating', 'queued', 'queued-next'],
  ...['waiting', 'held', 'claimed', 'retried-pane'],
];
/** The jobs that were with an agent, and need only its result. */
const AT_WORK = [
  ...['reserver', 'started', 'unconfirmed', 'dialog', 'limited', 'lost', 'handed', 'asking'],
  ...['permission', 'overdue', 'retried', 'unclaimed', 'headless', 'loop.w1', 'keyed', 'adopted'],
  'journalled',
];

test.for(['jobwire.db', 'redis.resp'])(
  '%s opens whole, and its jobs finish',
  async (name, { world }) => {
    const recorded = JSON.parse(readFileSync(join(OPEN_JOBS, `${name}.shown.json`), 'utf8'));
    await loadFixture(world, join(OPEN_JOBS, name));
    await world.up(...UP);
    const mesh = await world.client();
    const operator = await Operator.of(world);

    // A later release may show more, and never less.
    const shown = await shownBy(world);
    expect(shown).toMatchObject(recorded);
    expect(Object.keys(shown)).toEqual([...Object.keys(recorded), 'job journalled']);

    // J13: a key gives the job that it gave then, and is still refused for another request.
    expect(await mesh.submit(KEYED)).toMatchObject({ job_id: 'keyed' });
    await expect(mesh.submit({ ...KEYED, prompt: 'Other' })).rejects.toMatchObject({
      code: 'KEY_CONFLICT',
    });
    for (const [job_id, body] of Object.entries(SUBMISSIONS)) {
      const again = await operator.command('submit', body, { key: `key of ${job_id}` });
      expect(again).toMatchObject({ job_id });
    }
    expect(await mesh.retry('retried', { key: 'retry of retried' })).toMatchObject({ attempt: 2 });

    // What the records hold beyond the state: reports seen, the seal, the claim on a run.
    await operator.report('started', 'progress', { id: 'once' });
    await operator.report('started', 'progress', { seq: 4 });
    await operator.report('retried', 'completed', { attempt: 1 });
    await (await world.mqtt()).publishAsync('jobwire/jobs/sealed/events', '{"event":"error"}', {
      qos: 1,
    });
    const outcomes = async (id: string) => (await world.history(id)).map((entry) => entry.outcome);
    expect((await outcomes('started')).slice(-2)).toEqual(['duplicate', 'outdated']);
    expect((await outcomes('retried')).at(-1)).toBe('superseded');
    expect((await outcomes('sealed')).at(-1)).toBe('refused');
    await expect(operator.command('start', { job_id: 'headless', attempt: 1 })).rejects.toThrow(
      'CONFLICT',
    );
    await operator.command('start', { job_id: 'unclaimed', attempt: 1 });
    await operator.send('jobs/headless/stream', {
      attempt: 1,
      seq: 1,
      progress: true,
      text: 'Half',
    });
    await operator.send('jobs/headless/stream', {
      attempt: 1,
      seq: 2,
      progress: true,
      text: ' way',
    });
    expect((await mesh.output('headless')).partial).toBe('Half way');
    expect(await mesh.approve(shown.approvals[0].request_id)).toMatchObject({ status: 'allowed' });
    expect(await mesh.status('asking')).toMatchObject({ status: 'running' });

    // The bridge comes back, and takes on only the jobs that wait for nothing else.
    const bridge = await Bridge.of(world);
    const complete = (id: string, attempt: number) => {
      const result = id.endsWith('.r1') ? 'PASS' : `The answer of ${id}`;
      return operator.report(id, 'completed', { attempt, result });
    };
    bridge.onStart = ({ job_id, attempt }) => complete(job_id, attempt);
    await bridge.start(world);
    const finished = (id: string) => world.reaches(id, { status: 'completed', final: true });
    const free = ['claimed', 'locating', 'retried-pane', 'review.r1', 'waiting'];
    for (const id of [...free, 'typed', 'review']) await finished(id);
    const prompts = () => bridge.typed.filter(({ kind }) => kind === 'prompt');
    const typedIds = () => prompts().map(({ job_id }) => job_id);
    expect(typedIds().sort()).toEqual(free);

    const agent = await world.mqtt({ username: 'agent', password: JOB_TOKEN });
    const result = JSON.stringify({ event: 'completed', result: 'The answer of sealed' });
    await agent.publishAsync('jobwire/jobs/sealed/events', result, { qos: 1 });
    for (const id of AT_WORK) {
      const { attempt, final } = await mesh.status(id);
      if (!final) await complete(id, attempt);
    }
    await finished('loop.w1');
    await complete('loop.r1', 1);
    await operator.command('hold', { pane: 'pane of tmux:held', target: 'tmux:held', held: false });
    await operator.command('register', { name: 'tester', role: 'tester', target: 'tmux:tester' });
    for (const member of ['builder', 'tester']) await bridge.showAgent(member, true);

    for (const { job_id } of await all(mesh.list())) await finished(job_id);
    expect(typedIds().sort()).toEqual([...TO_TYPE, 'review.r1'].sort());
    expect(typedIds().filter((id) => id.startsWith('queued'))).toEqual(['queued', 'queued-next']);
    const typed = Object.fromEntries(prompts().map((prompt) => [prompt.job_id, prompt]));
    for (const id of TO_TYPE)
      expect(typed[id].text.split('\n\nThis is a new attempt')[0]).toBe(promptOf(id));
    expect(typed.after.inputs).toEqual(['The answer of done', 'The answer of sealed']);
    expect(typed['review.r1'].inputs).toEqual([promptOf('review'), 'The answer of review.w1']);
    expect(bridge.typed.filter(({ kind }) => kind !== 'prompt')).toMatchObject([
      { job_id: 'waiting', kind: 'fresh' },
    ]);
    expect((await mesh.output('review')).text).toBe('The answer of review.w1');
    expect(await mesh.status('overdue')).toMatchObject({ late: true, revised_from: 'timed_out' });
    expect(await mesh.reservations.list()).toEqual([]);
  },
);
