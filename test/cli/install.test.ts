import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { Running } from '../support/processes.ts';
import { ROOT, STORES, test } from '../support/world.ts';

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

const SOURCES = {
  async 'a packed tarball'(folder: string) {
    // Packed from a copy without `prepare`, which would rebuild dist/ under the other tests.
    await copyOfTree(folder);
    cpSync(join(ROOT, 'dist'), join(folder, 'dist'), { recursive: true });
    await run(folder, 'npm', 'pkg', 'delete', 'scripts.prepare');
    return join(folder, (await run(folder, 'npm', 'pack', '--silent')).lines.at(-1) ?? '');
  },
  async 'a git URL'(folder: string) {
    await copyOfTree(folder);
    const git = [
      'git',
      '-c',
      'user.name=test',
      '-c',
      'user.email=test@example.invalid',
      '-c',
      'commit.gpgsign=false',
    ];
    for (const words of [['init'], ['add', '.'], ['commit', '-m', 'tree']])
      await run(folder, ...git, ...words);
    return `git+file://${folder}`;
  },
};

async function copyOfTree(folder: string) {
  const { lines } = await run(
    ROOT,
    'git',
    'ls-files',
    '--cached',
    '--others',
    '--exclude-standard',
    ':!test',
  );
  for (const file of lines) cpSync(join(ROOT, file), join(folder, file));
}

describe.concurrent('an installed jobwire', () => {
  test.for(Object.keys(SOURCES))(
    'from %s runs the main job on both stores',
    { timeout: 300_000 },
    async (source, { world }) => {
      const project = join(world.dir, 'project');
      mkdirSync(project);
      writeFileSync(join(project, 'package.json'), '{"type":"module"}');
      await run(
        project,
        'npm',
        'install',
        '--prefer-offline',
        '--no-audit',
        await SOURCES[source](join(world.dir, 'source')),
      );
      world.bin = [join(project, 'node_modules/.bin/jobwire')];
      await world.session('review', ...world.bin, 'sample-agent');

      for (const store of STORES) {
        await world.useStore(store);
        const up = await world.up();
        expect(up.stdout.toLowerCase()).toContain(store);
        const submitted = await world.cli(
          'submit',
          '--agent-session',
          'tmux:review',
          '--prompt',
          'Count these words',
        );
        expect([submitted.code, submitted.stdout]).toEqual([
          0,
          expect.stringContaining('The task has 3 words.'),
        ]);
        const script = `import { wait } from 'jobwire'; console.log((await wait('${submitted.stdout.split(' ')[0]}')).status)`;
        expect(
          (
            await world.spawn([process.execPath, '--input-type=module', '-e', script], {
              cwd: project,
            }).done
          ).stdout,
        ).toBe('completed\n');
        await up.kill('SIGTERM');
      }
    },
  );
});
