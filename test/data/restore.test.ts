import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { stateOf } from '../../registry/rules/state.ts';
import { IMPORT_MARK } from '../../store/import-mark.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';
import { SAMPLE_STATUSES, Stage } from './sample-night.ts';
import { exportOf, importInto, linesOf, SAMPLE_EXPORT, storeOf } from './stores.ts';

test('an old backup types nothing twice, and is heard by a waiter and a bridge that saw more', async ({
  world,
}) => {
  const agent = await world.tmuxAgent('review', 'codex');
  const up = await world.up('--no-bridge');
  await world.start('bridge').ready();
  const mesh = await world.client();
  const submit = async (prompt: string) =>
    (await mesh.submit({ prompt, agentSession: 'tmux:review', workdir: world.workdir })).job_id;
  const typed = (word: string) => agent.messages.filter((text) => text.includes(word)).length;
  const first = await submit('alpha');
  await world.reaches(first, { status: 'running' });
  const [second, third] = [await submit('bravo'), await submit('charlie')];
  await world.reaches(third, { reason: 'queued' });
  const file = join(world.dir, 'mesh.jsonl');
  await exportOf(world, file);

  await world.emit(first, 'completed');
  agent.answer('Done.');
  await world.reaches(second, { status: 'running' });
  for (let step = 0; step < 10; step++) await world.emit(second, 'progress', { detail: `${step}` });
  let seen: any;
  const waiter = mesh.wait(second, { final: true, onState: (state) => (seen = state) });
  await until(() => seen?.detail === '9');
  await up.kill();
  for (const end of ['', '-wal', '-shm']) rmSync(join(world.home, `jobwire.db${end}`));
  expect((await world.cli('import', file)).stderr).toContain('become undelivered');
  await world.up('--no-bridge');

  await until(() => seen.status === 'undelivered');
  await world.emit(first, 'completed');
  await world.emit(second, 'completed');
  expect(await waiter).toMatchObject({ status: 'completed', late: true });
  agent.answer('Done again.');
  expect(await world.state(third)).toMatchObject({ status: 'undelivered', final: false });
  await mesh.retry(third);
  await world.reaches(third, { status: 'running' });
  expect(['alpha', 'bravo', 'charlie'].map(typed)).toEqual([1, 1, 1]);
});

test('a restore gives up every prompt that waits, at any stage, and nothing else', async ({
  world,
}) => {
  await importInto(world, SAMPLE_EXPORT);
  const store = await storeOf(world);
  world.defer(() => store.close());
  const stage = new Stage(store);
  stage.wallMs += 2 * 3_600_000;
  await stage.report('adopted', 'progress', { id: 'adopted-1' });
  await (await stage.start()).stop();

  const jobs = new Map(
    (await store.scan<any>('job', null, 0, 100)).map((job) => [
      job.id,
      { ...job, typings: job.work.claims, state: stateOf(job) },
    ]),
  );
  const waiting = ['queued', 'pooled', 'journalled', jobs.get('loop').work.leg];
  expect(Object.fromEntries([...jobs].map(([id, { state }]) => [id, state.status]))).toEqual({
    ...SAMPLE_STATUSES,
    ...Object.fromEntries(waiting.map((id) => [id, 'undelivered'])),
  });
  expect(waiting.filter((id) => jobs.get(id).state.final)).toEqual([]);
  expect((await store.jobHistory('adopted', 0, 100)).at(-1).outcome).toBe('duplicate');
  const before = linesOf(readFileSync(SAMPLE_EXPORT, 'utf8'));
  for (const { id, value } of before.filter(({ kind, live }) => kind === 'job' && live)) {
    for (const field of [
      'steps',
      'orderRevision',
      ...(jobs.get(id).work.kind === 'pane' ? ['typings'] : []),
    ]) {
      expect(jobs.get(id)[field]).toBeGreaterThanOrEqual(value[field] + 1e6);
    }
    expect(jobs.get(id).state.revision).toBeGreaterThan(1e6);
  }
  const [{ historySeq, rank }] = await store.live<any>('counters');
  expect(Math.min(historySeq, rank)).toBeGreaterThan(1e6);
});

test('a standby does not take over half an import', async ({ world }) => {
  const store = await storeOf(world);
  world.defer(() => store.close());
  const records = [{ ...IMPORT_MARK, value: true, live: false }];
  const nothing = { purgedJobs: [], deletions: [], history: [], blobs: [] };
  await store.commit({ ...(await store.acquire()), ...nothing, records });
  await expect(new Stage(store).start()).rejects.toThrow('has not finished');
});
