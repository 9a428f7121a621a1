import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { connect as connectMesh } from '../../index.ts';
import { CREDENTIAL } from '../../protocol/credentials.ts';
import { KINDS } from '../../registry/engine/records.ts';
import { test } from '../support/world.ts';
import { loadFixture } from './dumps.ts';
import { SAMPLE_STATUSES, SAMPLE_TOKEN } from './sample-night.ts';
import { all, printedBy, shownBy, UP } from './showing.ts';
import { FIXTURES, linesOf, SAMPLE_EXPORT } from './stores.ts';

const RECORDED = JSON.parse(readFileSync(join(FIXTURES, 'shown.json'), 'utf8'));

// The library asks each fixture everything. A command costs a process, so they share those out.
test.for([
  ['jobwire.db', 'list', 'approvals'],
  ['redis.resp', 'status archived', 'reservations'],
  ['export.jsonl', 'logs retried', 'output done'],
])(
  '%s of format 1 shows what it did, and its open jobs can be finished',
  async ([name, ...commands], { world }) => {
    await loadFixture(world, join(FIXTURES, name));
    await world.up(...UP);
    // A later release may show more, and never less.
    const shown = await shownBy(world);
    expect(shown).toMatchObject(RECORDED);
    for (const command of commands)
      expect(await printedBy(world, command)).toMatchObject(RECORDED[command]);
    const statuses = Object.fromEntries(shown.list.map((job) => [job.job_id, job.status]));
    expect(statuses).toMatchObject(SAMPLE_STATUSES);

    const mesh = await connectMesh({ url: world.url, token: SAMPLE_TOKEN });
    world.defer(() => mesh.close());
    await mesh.approve(shown.approvals[0].request_id);
    const again = JSON.stringify({ event: 'progress', id: 'adopted-1' });
    await (await world.mqtt()).publishAsync('jobwire/jobs/adopted/events', again, { qos: 1 });
    const open = ['asking', 'follower', 'retried', 'overdue', 'in-pane', 'adopted', 'headless'];
    for (const jobId of open) {
      await mesh.emit({ jobId, event: 'completed', attempt: jobId === 'retried' ? 2 : 1 });
      expect(await mesh.wait(jobId, { final: true })).toMatchObject({ status: 'completed' });
    }
    expect((await world.history('adopted')).at(-2).outcome).toBe('duplicate');
    expect((await mesh.status('queued')).reason).not.toBe('queued');
    const { job_id } = await mesh.submit({ prompt: 'A new job', workdir: null });
    expect((await all(mesh.list())).at(-1).job_id).toBe(job_id);
  },
);

test('the fixtures hold every kind of record that format 1 had, and jobs out of memory', () => {
  const records = linesOf(readFileSync(SAMPLE_EXPORT, 'utf8')).filter(({ kind }) => kind);
  const kinds = new Set(records.map(({ kind }) => kind));
  expect(kinds).toEqual(
    new Set(
      ['job', CREDENTIAL, ...Object.values(KINDS)].filter(
        (kind) => ![KINDS.limit, KINDS.group, KINDS.damaged].includes(kind),
      ),
    ),
  );
  expect(records.find(({ id }) => id === 'archived').live).toBe(false);
});
