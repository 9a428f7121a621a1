import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { cloneTo } from '../support/clone.ts';
import { test, type World } from '../support/world.ts';
import { expectFirstJob, projectWith, run } from './new-user.ts';

/** A repository of this tree as it stands, with nothing installed or built. */
async function repositoryUrl(world: World) {
  const folder = cloneTo(join(world.dir, 'repository'));
  rmSync(join(folder, 'node_modules'), { recursive: true });
  const script = 'git init -q && git add -A && git -c user.name=test -c user.email= commit -qm All';
  await world.spawn(['sh', '-ec', script], { cwd: folder }).done;
  return `file://${folder}`;
}

test('the first job runs from a fresh clone', async ({ world }) => {
  const [clone, prefix] = [join(world.dir, 'clone'), join(world.dir, 'global')];
  await run(world.dir, 'git', 'clone', await repositoryUrl(world), clone);
  await run(clone, 'env', `npm_config_prefix=${prefix}`, 'sh', '-c', 'npm install && npm link');
  await expectFirstJob(world, join(prefix, 'bin'));
});

test('the first job runs from a git URL, in a project', async ({ world }) => {
  const project = await projectWith(world, `git+${await repositoryUrl(world)}`);
  await expectFirstJob(world, join(project, 'node_modules/.bin'));
});

test('the first job runs from a git URL, packed and installed globally', async ({ world }) => {
  const prefix = join(world.dir, 'global');
  await run(world.dir, 'npm', 'pack', `git+${await repositoryUrl(world)}`);
  const install = 'npm install -g ./jobwire-*.tgz';
  await run(world.dir, 'env', `npm_config_prefix=${prefix}`, 'sh', '-c', install);
  await expectFirstJob(world, join(prefix, 'bin'));
});
