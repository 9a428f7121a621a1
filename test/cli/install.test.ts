import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { cloneTo } from '../support/clone.ts';
import { Running } from '../support/processes.ts';
import { STORES, test } from '../support/world.ts';

/** npm keeps the real environment, for its settings and its cache. */
async function run(cwd: string, ...argv: string[]) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(package|lifecycle|config_local)|NODE_ENV)/.test(name),
    ),
  );
  const done = await new Running(argv, { cwd, env }).done;
  expect(done.code, done.stderr).toBe(0);
  return done;
}

// Packing a clone builds it by `prepare`, which is also what npm does for a git URL.
test('the packed package installs, and runs the main job on both stores', {
  timeout: 300_000,
}, async ({ world }) => {
  const clone = cloneTo(join(world.dir, 'clone'));
  const tarball = join(clone, (await run(clone, 'npm', 'pack', '--silent')).lines.at(-1) ?? '');
  const project = join(world.dir, 'project');
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{"type":"module"}');
  await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', tarball);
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
