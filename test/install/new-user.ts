import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Running } from '../support/processes.ts';
import { ROOT, type World } from '../support/world.ts';

/** npm keeps the real environment, for its settings and its cache. */
export async function run(cwd: string, ...argv: string[]) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(package|lifecycle|config_local)|NODE_ENV)/.test(name),
    ),
  );
  const done = await new Running(argv, { cwd, env }).done;
  expect(done.code, done.stderr).toBe(0);
  return done;
}

/** Gives a new project that depends on `source`. */
export async function projectWith(world: World, source: string) {
  const project = join(world.dir, 'project');
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{"type":"module"}');
  await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', source);
  return project;
}

/** Runs the README's own lines, with the `jobwire` that lies in `bin`. */
export async function expectFirstJob(world: World, bin: string) {
  const lines = /^jobwire up &\n[^`]*/m.exec(readFileSync(join(ROOT, 'README.md'), 'utf8'))?.[0];
  const script = `set -e; trap 'set +e; kill $!; tmux kill-server' EXIT\n${lines}`;
  const env = { PATH: `${bin}:${world.env.PATH}`, JOBWIRE_TMUX_SOCKET: '' };
  const { code, stdout, stderr } = await world.spawn(['sh', '-c', script], { env }).done;
  expect([code, stdout], stderr).toEqual([
    0,
    expect.stringContaining('completed The task has 4 words'),
  ]);
}
