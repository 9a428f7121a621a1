import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test as plainTest } from 'vitest';
import { setAsideBy } from '../../client/reports/refusals.ts';
import { connect, emit } from '../../index.ts';
import { mcpClient } from '../mcp/client.ts';
import { test, type World } from '../support/world.ts';

/** From a folder that is no job's workdir, so with neither a spool nor a token. */
const stranger = (world: World, job: string, event: string, ...more: string[]) =>
  world.spawn([...world.bin, 'emit', '--job', job, '--event', event, ...more], { cwd: world.dir })
    .done;

async function sealedJob(world: World) {
  const mesh = await world.client();
  const { job_id } = await mesh.submit({ prompt: 'p', workdir: world.workdir });
  await mesh.submit({ prompt: 'p', workdir: null, after: [job_id] });
  return job_id;
}

const loopJob = (world: World) => world.submit('--type', 'loop', '--reviewer', 'human');

plainTest.each([
  [{ final: false, attempt: 1 }, { event: 'completed' }, undefined],
  [{ final: false, attempt: 1, status: 'timed_out' }, { event: 'progress' }, undefined],
  [{ final: false, attempt: 2 }, { event: 'completed' }, 'superseded'],
  [{ final: false, attempt: 1 }, { event: 'started', attempt: 2 }, 'refused'],
  [{ final: true, attempt: 1, status: 'cancelled' }, { event: 'progress' }, 'refused'],
  [{ final: true, attempt: 2, status: 'completed' }, { event: 'completed' }, 'refused'],
  [{ final: true, attempt: 1, status: 'completed' }, { event: 'error' }, 'refused'],
  [{ final: true, attempt: 1, status: 'error' }, { event: 'error', detail: 'other' }, 'refused'],
  [{ final: true, attempt: 1, status: 'error' }, { event: 'error' }, undefined],
])('a job at %j takes %j as %s', (state: any, report: any, outcome) => {
  expect(setAsideBy({ detail: null, ...state }, report)?.outcome).toBe(outcome);
});

describe.concurrent('a report that the mesh refuses', () => {
  test('61: emit fails for a sealed job without its token, and names the workdir', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const id = await sealedJob(world);
    const { code, stderr } = await stranger(world, id, 'completed');
    expect([code, stderr]).toEqual([8, expect.stringMatching(/sealed.*work dir/)]);
    expect((await stranger(world, id, 'completed', '--workdir', world.dir)).code).toBe(8);
    expect((await world.state(id)).status).toBe('pending');
  });

  test('a sealed job gets its result by the spool after git clean took its token', async ({
    world,
  }) => {
    await world.up();
    const id = await sealedJob(world);
    await world.witness(300);
    rmSync(join(world.workdir, '.jobwire'), { recursive: true });
    const { json } = await stranger(world, id, 'completed', '--workdir', world.workdir, '--json');
    expect(json.error).toBeUndefined();
    await world.reaches(id, { status: 'completed' });
  });

  test('a refused login loses no result, even after git clean', async ({ world }) => {
    await world.up('--require-auth');
    const id = await world.submit();
    await world.witness(300);
    rmSync(join(world.workdir, '.jobwire'), { recursive: true });
    await stranger(world, id, 'completed', '--workdir', world.workdir);
    await world.reaches(id, { status: 'completed' });
  });

  test.for(['together', 'apart'])(
    'emit fails for a loop, the quota, a bad token and another prefix, with the roles %s',
    async (roles, { world }) => {
      if (roles === 'together') {
        await world.up('--no-bridge', '--quota', '1');
      } else {
        await world.broker();
        await world.start('registry', '--quota', '1').ready();
      }
      expect((await stranger(world, 'adopted', 'started')).code).toBe(0);
      const badToken = ['--url', world.url.replace('//', '//u:wrong@'), '--workdir', world.dir];
      for (const [cause, job, ...more] of [
        ['A loop takes no reports', await loopJob(world)],
        ['raise --quota', 'one-more'],
        ['refused this token', 'adopted', ...badToken],
        ['Check the prefix', 'adopted', '--prefix', 'other'],
      ]) {
        const { code, stderr } = await stranger(world, job, 'completed', ...more);
        expect([code, stderr]).toEqual([8, expect.stringContaining(cause)]);
      }
    },
  );

  test('emit fails after the end, but may repeat the result that stands', async ({ world }) => {
    await world.up('--no-bridge');
    const id = await world.submit();
    const say = (event: string, ...more: string[]) =>
      world.cli('emit', '--job', id, '--event', event, '--detail', 'it', ...more);
    const runs = [await say('error'), await say('error'), await say('completed')];
    await (await world.client()).retry(id);
    runs.push(await say('completed'), await say('completed', '--attempt', '3'));
    expect(runs.map(({ code, stderr }) => [code, stderr])).toEqual([
      [0, ''],
      [0, ''],
      [8, expect.stringContaining('has ended as error')],
      [0, expect.stringContaining('was retried')],
      [8, expect.stringContaining('is at attempt 2')],
    ]);
  });

  test('a report that is stored while no registry runs has not been refused', async ({ world }) => {
    await world.broker();
    expect((await stranger(world, 'early', 'completed')).code).toBe(0);
    await world.start('registry').ready();
    await world.reaches('early', { status: 'completed' });
  });

  test('the library and the MCP tool say so too', async ({ world }) => {
    await world.up('--no-bridge');
    const [sealed, loop, ended] = [
      await sealedJob(world),
      await loopJob(world),
      await world.submit(),
    ];
    await (await world.client()).cancel(ended);
    const where = { url: world.url, home: join(world.dir, 'no token') };
    const [mesh, astray] = [await connect(where), await connect({ ...where, prefix: 'other' })];
    world.defer(() => Promise.all([mesh.close(), astray.close()]));
    const result = { event: 'completed', workdir: null } as const;
    for (const send of [(report) => emit({ ...where, ...report }), (report) => mesh.emit(report)]) {
      for (const jobId of [sealed, loop])
        await expect(send({ ...result, jobId })).rejects.toMatchObject({ code: 'FORBIDDEN' });
      expect(await send({ ...result, jobId: ended })).toMatchObject({ outcome: 'refused' });
      const invalid = { jobId: sealed, workdir: world.workdir, ask: { key: '' } };
      await expect(send({ ...result, ...invalid })).rejects.toMatchObject({ code: 'BAD_USAGE' });
    }
    await expect(astray.emit({ ...result, jobId: ended })).rejects.toThrow('Check the prefix');
    await expect(world.emit(loop, 'completed', result)).rejects.toThrow('A loop takes no');

    const { call } = await mcpClient(world);
    const codeFor = async (job_id) =>
      (await call('report', { job_id, event: 'completed' })).error?.code;
    expect([await codeFor(loop), await codeFor(ended)]).toEqual(['FORBIDDEN', 'CONFLICT']);
  });
});
