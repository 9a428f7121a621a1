// The released command, library, bridge and spool, each against a mesh of this build.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { all } from '../data/showing.ts';
import { freePort, until } from '../support/processes.ts';
import { test } from '../support/released.ts';

const PANE = ['--agent-session', 'tmux:work', '--agent', 'codex'];

describe.concurrent('against this mesh, the released', () => {
  test('command submits, reports, asks, retries and runs', async ({ world, released }) => {
    await world.up('--no-bridge');
    world.bin = released.bin;
    const id = await world.submit('--key', 'once');
    expect(await world.submit('--key', 'once')).toBe(id);

    const asking = world.start('ask', '--job', id, '--detail', 'Deploy?');
    const { approvals } = await world.reaches(id, { status: 'blocked' });
    await world.cli('approve', approvals[0].request_id);
    expect((await asking.done).code).toBe(0);

    await world.cli('emit', '--job', id, '--event', 'error');
    expect((await world.cli('wait', id)).code).toBe(1);
    await world.cli('retry', id);
    await world.cli(
      'emit',
      '--job',
      id,
      '--attempt',
      '2',
      '--event',
      'completed',
      '--detail',
      'Yes',
    );
    expect((await world.cli('wait', id)).code).toBe(0);
    expect((await world.cli('output', id)).stdout.trim()).toBe('Yes');

    const ran = await world.cli('run', '--', 'echo', 'Printed');
    expect(ran).toMatchObject({ code: 0, stdout: 'Printed\n' });
    const listed = (await world.cli('list', '--json')).jsonLines;
    expect(listed.map(({ status }) => status)).toEqual(['completed', 'completed']);
  });

  test('views word a job that timed out', async ({ world, released }) => {
    await world.up('--no-bridge');
    world.bin = released.bin;
    const id = await world.submit('--idle-timeout', '1ms');
    await world.reaches(id, { status: 'timed_out' });
    for (const args of [['status', id], ['logs', id], ['explain', id], ['report']]) {
      const { stdout, stderr } = await world.cli(...args);
      expect({ args, stderr }).toEqual({ args, stderr: '' });
      expect(stdout).toMatch(/no sign of life/i);
      expect(stdout).not.toMatch(/undefined|\[object/);
    }
  });

  test('library follows jobs, gates and a late result', async ({ world, released }) => {
    await world.up('--no-bridge');
    const { connect } = await import(released.library);
    const mesh = await connect({ url: world.url, home: world.home });
    world.defer(() => mesh.close());
    const submit = async (more: object) =>
      (await mesh.submit({ prompt: 'Do it', workdir: world.workdir, ...more })).job_id;
    const first = await submit({ idleTimeoutMs: 1 });
    const second = await submit({ after: [first] });

    expect(await mesh.wait(first)).toMatchObject({ status: 'timed_out', final: false });
    expect(await mesh.status(second)).toMatchObject({ status: 'pending', reason: 'after' });
    await mesh.emit({ jobId: first, event: 'completed', result: 'Late', workdir: world.workdir });
    expect(await mesh.wait(first, { final: true })).toMatchObject({
      status: 'completed',
      late: true,
    });
    expect(await mesh.output(first)).toMatchObject({ text: 'Late' });
    const statuses = (await all(mesh.logs(first))).map(({ status }) => status);
    expect([...new Set(statuses)]).toEqual(['pending', 'timed_out', 'completed']);
    expect(await mesh.cancel(second)).toMatchObject({ status: 'cancelled' });
    await expect(mesh.status('unknown')).rejects.toMatchObject({ code: 'UNKNOWN_JOB' });
  });

  test('bridge types a queue once, interrupts, and sees the agent go', async ({
    world,
    released,
  }) => {
    const agent = await world.tmuxAgent('work', 'codex');
    await world.up('--no-bridge');
    await world.spawn([...released.bin, 'bridge']).ready();
    const ids: string[] = [];
    for (const prompt of ['One', 'Two', 'Three'])
      ids.push(await world.submit(...PANE, '--prompt', prompt));

    await world.reaches(ids[0], { status: 'running' });
    await world.reaches(ids[1], { reason: 'queued' });
    expect((await world.shell(agent.command('completed'))).code).toBe(0);
    agent.answer('Done');
    await world.reaches(ids[0], { status: 'completed' });

    await world.reaches(ids[1], { status: 'running' });
    await world.cli('cancel', ids[1]);
    await world.reaches(ids[2], { status: 'running' });
    expect(agent.interrupts).toBe(1);
    await agent.exit();
    await world.reaches(ids[2], { status: 'lost' });
    expect(agent.messages.map((text) => text.split('\n')[0])).toEqual(['One', 'Two', 'Three']);
  });

  test('spool is collected after an upgrade in the middle of a job', async ({
    world,
    released,
  }) => {
    const agent = await world.tmuxAgent('work', 'codex');
    const newer = world.bin;
    world.bin = released.bin;
    const old = await world.up();
    const first = await world.submit(...PANE, '--prompt', 'One');
    const second = await world.submit(...PANE, '--prompt', 'Two');
    await world.reaches(first, { status: 'running' });
    await old.kill();
    expect((await world.shell(agent.command('completed', 'Spooled'))).code).toBe(0);
    agent.answer('Done');
    const spooled = () =>
      readdirSync(join(world.workdir, '.jobwire/spool')).filter((name) => name.endsWith('.json'));
    expect(spooled()).toHaveLength(1);

    world.bin = newer;
    await world.up();
    await world.reaches(first, { status: 'completed' });
    expect(await (await world.client()).output(first)).toMatchObject({ text: 'Spooled' });
    await world.reaches(second, { status: 'running' });
    expect(agent.messages.map((text) => text.split('\n')[0])).toEqual(['One', 'Two']);

    // The released `emit` also finds a spool that this build made. It has no way to the mesh.
    const noMesh = `mqtt://127.0.0.1:${await freePort()}`;
    const emit = ['emit', '--job', second, '--event', 'completed', '--url', noMesh];
    expect((await world.spawn([...released.bin, ...emit]).done).code).toBe(0);
    await world.reaches(second, { status: 'completed' });
    await until(() => spooled().length === 0);
  });
});
