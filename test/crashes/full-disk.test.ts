import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';
import { needsMount, smallDisk, smallHome } from './small-disk.ts';

describe.concurrent('a full disk', () => {
  test('under the spool: emit uses the network, or says that it kept nothing', async ({
    world,
    skip,
  }) => {
    needsMount(skip);
    const disk = await smallDisk(world, world.workdir);
    await world.up('--no-bridge');
    const walled = await world.proxy();
    walled.cut();
    const inside = (...args: string[]) => world.spawn([...disk.enter, ...world.bin, ...args]).done;
    const emit = (event: string, ...more: string[]) =>
      inside('emit', '--job', id, '--event', event, '--workdir', world.workdir, ...more);
    const offline = `--url=mqtt://127.0.0.1:${walled.port}`;
    const { job_id: id } = await (await world.client()).submit({
      prompt: 'p',
      workdir: world.workdir,
    });

    for (const spool of ['new', 'in use']) {
      disk.fill();
      const [sent, unkept] = [await emit('progress'), await emit('error', offline)];
      expect([spool, sent.code, unkept.code]).toEqual([spool, 0, 3]);
      expect(unkept.stderr).toMatch(/was not kept.*no space left.*Free some room/);
      expect(readdirSync(join(disk.path, '.jobwire/spool')).join()).not.toContain('.part');
      disk.free();
      expect((await emit('progress', offline)).code).toBe(0);
    }
    await emit('completed', offline);

    expect((await inside('wait', id)).code).toBe(0);
    expect((await world.history(id)).filter(({ report }) => report)).toHaveLength(5);
    expect(readFileSync(join(disk.path, '.jobwire/.gitignore'), 'utf8')).toBe('*\n');
  });

  test('under the markers: nothing is typed, the job says why, and then goes on', async ({
    world,
    skip,
  }) => {
    needsMount(skip);
    const home = await smallHome(world);
    const agent = await world.tmuxAgent('work', 'codex');
    await world.up('--no-bridge');
    await home.start('bridge').ready();
    const mesh = await world.client();
    home.fill();

    const { job_id: id } = await mesh.submit({
      prompt: 'p',
      agentSession: 'tmux:work',
      agent: 'codex',
    });

    await until(async () =>
      /no space left.*Free some room/.test(`${(await world.state(id)).detail}`),
    );
    expect(agent.received).toBe('');
    home.free();
    await world.reaches(id, { status: 'running' });
    expect([agent.pastes.length, agent.messages.filter(Boolean).length]).toEqual([1, 1]);
  });
});
