import { join } from 'node:path';
import { expect } from 'vitest';
import { cloneTo } from '../support/clone.ts';
import { STORES, test } from '../support/world.ts';
import { expectFirstJob, projectWith, run } from './new-user.ts';

test('the packed package installs, and runs the main job on both stores', {
  timeout: 300_000,
}, async ({ world }) => {
  const clone = cloneTo(join(world.dir, 'clone'));
  const tarball = join(clone, (await run(clone, 'npm', 'pack', '--silent')).lines.at(-1) ?? '');
  const project = await projectWith(world, tarball);
  await expectFirstJob(world, join(project, 'node_modules/.bin'));
  world.bin = [join(project, 'node_modules/.bin/jobwire')];
  await world.session('review', ...world.bin, 'sample-agent');

  for (const store of STORES) {
    await world.useStore(store);
    const up = await world.up();
    expect(up.stdout.toLowerCase()).toContain(store);
    const task = ['--agent-session', 'tmux:review', '--prompt', 'Count these words'];
    const { code, stdout } = await world.cli('submit', ...task);
    expect([code, stdout]).toEqual([0, expect.stringContaining('The task has 3 words.')]);
    const script = `import { wait } from 'jobwire'; console.log((await wait('${stdout.split(' ')[0]}')).status)`;
    const argv = [process.execPath, '--input-type=module', '-e', script];
    expect((await world.spawn(argv, { cwd: project }).done).stdout).toBe('completed\n');
    await up.kill('SIGTERM');
  }
});
