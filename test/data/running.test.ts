import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { hasImportMark } from '../../store/import-mark.ts';
import { until } from '../support/processes.ts';
import { STORES, test } from '../support/world.ts';
import {
  contentOf,
  elsewhere,
  jobwire,
  linesOf,
  redisOf,
  SAMPLE_EXPORT,
  sealed,
  storeOf,
} from './stores.ts';

test.for(STORES)('%s: an export under load is of one moment', async (kind, { world }) => {
  if (kind === 'redis') world.env.JOBWIRE_REDIS = (await redisOf(world)).url;
  await world.up('--no-bridge');
  const mesh = await world.client();
  const acknowledged = [];
  let exporting = true;
  const work = async () => {
    while (exporting) {
      const { job_id: jobId } = await mesh.submit({ prompt: 'Work', workdir: null });
      await mesh.emit({ jobId, event: 'started' });
      await mesh.emit({ jobId, event: 'completed', result: 'Done' });
      acknowledged.push(jobId);
    }
  };
  const workers = Promise.all([work(), work()]);
  await until(() => acknowledged.length > 20);
  const before = [...acknowledged];
  const exported = await world.cli('export');
  exporting = false;
  await workers;
  expect(acknowledged.length).toBeGreaterThan(before.length);

  const lines = linesOf(exported.stdout);
  const values = (of: string) => lines.filter((line) => line.kind === of).map(({ value }) => value);
  const entries = (of: string) => lines.filter(({ type }) => type === of).map(({ entry }) => entry);
  const [{ historySeq, rank }] = values('counters');
  const [jobs, history] = [values('job'), entries('history')];
  expect(history.map(({ seq }) => seq)).toEqual(
    Array.from({ length: historySeq }, (_, at) => at + 1),
  );
  expect([jobs.length, values('key').length]).toEqual([rank, rank]);
  const last = new Map(history.map((entry) => [entry.job_id, entry.revision]));
  expect(new Map(jobs.map(({ state }) => [state.job_id, state.revision]))).toEqual(last);
  const completed = jobs.filter(({ state }) => state.final).map(({ state }) => state.job_id);
  const answered = lines.filter(({ name }) => name === 'output/1').map(({ jobId }) => jobId);
  expect(answered.sort()).toEqual(completed.sort());
  const journalled = entries('journal').filter(({ report }) => report?.event === 'completed');
  const results = [...completed, ...journalled.map(({ jobId }) => jobId)];
  expect(results).toEqual(expect.arrayContaining(before));
  expect(new Set(results).size).toBe(results.length);

  const inUse = await world.cli('import', SAMPLE_EXPORT);
  expect([inUse.code, inUse.stderr]).toEqual([8, expect.stringMatching(/is running on/)]);
  const move = await jobwire(world, ['import', '--move'], elsewhere(world), exported.stdout).done;
  expect([move.code, move.stderr]).toEqual([8, expect.stringMatching(/of a running mesh/)]);
});

test.for(STORES)(
  '%s: a killed import is not taken for a store, and can be run again',
  async (kind, { world }) => {
    if (kind === 'redis') world.env.JOBWIRE_REDIS = (await redisOf(world)).url;
    const sample = readFileSync(SAMPLE_EXPORT, 'utf8');
    const text = 'x'.repeat(500_000);
    const bulky = Array.from({ length: 30 }, (_, at) => ({
      type: 'blob',
      jobId: 'done',
      name: `b${at}`,
      text,
    }));
    const file = join(world.dir, 'large.jsonl');
    writeFileSync(file, sealed([...linesOf(sample).slice(0, -1), ...bulky]));
    const store = await storeOf(world);
    world.defer(() => store.close());
    const importing = world.start('import', file);
    // Stopped for each look, so that it cannot finish between the look and the kill.
    while (!(await store.get('job', ['done']))[0] && importing.code === undefined) {
      importing.signal('SIGCONT');
      await new Promise((resolve) => setTimeout(resolve, 5));
      importing.signal('SIGSTOP');
    }
    await importing.kill();
    expect(await hasImportMark(store)).toBe(true);

    const older = join(world.workdir, 'older.jsonl');
    writeFileSync(older, 'An older backup');
    for (const args of [
      ['up', '--no-bridge'],
      ['export', older],
    ]) {
      const { code, stderr } = await world.cli(...args);
      expect([code, stderr]).toEqual([8, expect.stringMatching(/has not finished/)]);
    }
    expect((await world.cli('import', SAMPLE_EXPORT, '--move')).code).toBe(0);
    expect(contentOf((await world.cli('export')).stdout)).toEqual(contentOf(sample));
  },
);

test('an export that fails half-way leaves the older file as it was', async ({ world }) => {
  await world.cli('import', SAMPLE_EXPORT);
  const file = join(world.workdir, 'mesh.jsonl');
  writeFileSync(file, 'An older backup');
  const limited = ['sh', '-c', 'trap "" XFSZ; ulimit -f 80; exec "$@"', 'sh', ...world.bin];
  const { code, stderr } = await world.spawn([...limited, 'export', file]).done;
  expect([code, stderr]).toEqual([64, expect.stringMatching(/Cannot write .*EFBIG/)]);
  expect([readdirSync(world.workdir), readFileSync(file, 'utf8')]).toEqual([
    ['mesh.jsonl'],
    'An older backup',
  ]);
});
