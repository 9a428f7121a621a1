import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { KILLS, Killer, SEED } from '../launch/killer.ts';
import { test } from './project.ts';

/** What the bridge of this world has running for its chores. */
function choreProcesses(world, wanted: RegExp) {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      if (!wanted.test(readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ')))
        return [];
      const env = readFileSync(`/proc/${pid}/environ`, 'utf8');
      return env.includes(`HOME=${world.dir}\0`) &&
        env.includes('JOBWIRE_RUN_') &&
        !env.includes('JOBWIRE_LAUNCH')
        ? Number(pid)
        : [];
    } catch {
      return [];
    }
  });
}

/** A git lives for milliseconds, so it is waited for. */
function lyingInWait(world, wanted: RegExp) {
  return async () => {
    for (const until = Date.now() + 1500; Date.now() < until; await sleep(1)) {
      const found = choreProcesses(world, wanted);
      if (found.length > 0) return found;
    }
    return [];
  };
}

const COUNT = 2 * KILLS;

test(`after ${COUNT} kills each job has landed once or not at all, only checked tips, and no work is lost`, {
  timeout: 120_000 + COUNT * 10_000,
}, async ({ world, crew, project }) => {
  const work =
    'case $JOBWIRE_JOB in *7) echo bad;; *) echo work;; esac > src/$JOBWIRE_JOB; for n in $(seq 30); do echo $JOBWIRE_JOB > src/$JOBWIRE_JOB-$n; done; echo $JOBWIRE_JOB >> ~/worked';
  crew.inPane('pane', `started; ${work}; completed`);
  crew.headless('headless', work);
  project.write({ 'tests/t': 'mine\n', untracked: 'mine\n' });
  const killer = new Killer(crew);
  const { bridge } = killer.victims;
  const moving = lyingInWait(world, /^git .* (read-tree -m|update-ref|worktree add)/);
  Object.assign(killer.victims, {
    git: lyingInWait(world, /^git /),
    'git at a ref or a checkout': moving,
    'the bridge at a landing': async () =>
      (await lyingInWait(world, /^git .* (read-tree -m|update-ref .*--stdin)/)()).length > 0
        ? bridge()
        : [],
    check: lyingInWait(world, /^\/bin\/sh -c sleep/),
  });
  await killer.up();
  const mesh = await world.client();
  const ids: string[] = [];
  const cancelled: string[] = [];
  const git = (...args) => promisify(execFile)('git', args, { cwd: world.workdir, env: world.env });
  for (let kills = 0; kills < COUNT; kills++) {
    const id = `j${kills}`;
    const flags = [
      '--check',
      `sleep 0.1; ${project.check}`,
      '--land',
      'main',
      '--restarts',
      '50',
      '--fixes',
      '0',
      '--delivery-grace',
      '10s',
    ];
    ids.push(
      await world.submit('--id', id, '--start', kills % 4 === 0 ? 'pane' : 'headless', ...flags),
    );
    await killer.killOne(400);
    const victim = ids.at(-2) ?? id;
    if (kills % 10 === 4)
      await mesh.cancel(victim).then(
        () => cancelled.push(victim),
        () => {},
      );
    // The user commits all night. Like any second git, that may meet a lock.
    if (kills % 10 === 9)
      await git('commit', '--quiet', '--allow-empty', '--only', '-m', 'Mine').catch(() => {});
  }
  await killer.outcomes(ids);
  const states = await Promise.all(ids.map((id) => project.ends(id)));
  const completed = states
    .filter(({ status }) => status === 'completed')
    .map(({ job_id }) => job_id);
  console.log(
    `Seed ${SEED}: ${JSON.stringify(killer.counts)}; of ${ids.length} jobs ${completed.length} landed, and ${cancelled.length} were cancelled.`,
  );
  for (const { job_id: id, status, reason } of states) {
    const wanted = cancelled.includes(id)
      ? 'cancelled null'
      : id.endsWith('7')
        ? 'error check_failed'
        : 'completed null';
    if (`${status} ${reason}` !== wanted)
      expect.fail((await world.cli('logs', id, '--screens')).stdout);
    if (project.noted('worked').includes(id))
      expect(
        project.git('show', `${status === 'completed' ? 'main' : `jobwire/${id}`}:src/${id}-30`),
      ).toBe(id);
  }
  expect(project.landed().toSorted()).toEqual(completed.toSorted());
  const moves = project
    .git('reflog', '--format=%H %gs', 'main')
    .split('\n')
    .filter((line) => line.includes('jobwire'));
  expect(moves.filter((line) => !project.noted('passed').includes(line.slice(0, 40)))).toEqual([]);
  expect(project.git('fsck', '--full', '--no-dangling', '--no-progress')).toBe('');
  expect([project.git('status', '--porcelain'), project.read('tests/t')]).toEqual([
    ' M tests/t\n?? untracked',
    'mine\n',
  ]);
  await crew.allGone();
  expect(
    readdirSync(`${world.workdir}/.git`, { recursive: true }).filter((name) =>
      /^(?!worktrees).*(\.lock|\.jobwire)$/.test(`${name}`),
    ),
  ).toEqual([]);
});
