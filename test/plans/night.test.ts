import { join as quote } from 'shlex';
import { expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test } from '../worktrees/project.ts';
import { writePlan } from './plan.ts';

const TASKS = 50;
/** These never mend their work. Only the last task follows one of them. */
const LIARS = [41, 45];

const line = (result: object) => quote(['echo', JSON.stringify({ type: 'result', ...result })]);
const once = (name: string) => `mkdir ~/${name}-$N 2>/dev/null`;
const SCRIPT = `N=\${JOBWIRE_JOB#g.t}
  [ $N -lt 8 ] || [ -e src/t$((N - 8)) ] || echo $N >> ~/too-early
  case $N in ${LIARS.join('|')}) echo bad > src/t$N; completed 'All tests pass'; exit;; esac
  if [ $((N % 10)) = 3 ] && ${once('lied')}; then echo bad > src/t$N; completed 'All tests pass'; exit; fi
  if [ $((N % 10)) = 4 ] && ${once('crashed')}; then echo half > src/half$N; kill -9 $AGENT; exit; fi
  if [ $N -lt 3 ]; then
    touch ~/began-$N; until [ -e ~/began-0 -a -e ~/began-1 -a -e ~/began-2 ]; do sleep 0.1; done
    { grep '^t' src/a; echo t$N; } | sort -u > ~/a$N; mv ~/a$N src/a
  fi
  echo good > src/t$N; completed`;

test(`a night of ${TASKS} dependent tasks on 8 agents needs no person, and its report agrees with git and the check`, {
  timeout: 400_000,
}, async ({ world, crew, project }) => {
  const tasks = Array.from(
    { length: TASKS },
    (_, n) =>
      `Task ${n}\nid: t${n}${n >= 8 ? `\nafter: t${n - 8}` : ''}${n % 8 === 6 ? '\nstart: limited, spare' : ''}`,
  );
  const file = writePlan(project, tasks, 'parallel = 8\nrestarts = 3');
  crew.inPane('mine', `started; ${SCRIPT}`);
  crew.headless(
    'limited',
    line({ is_error: true, result: "You've hit your session limit · resets in 3 hours" }),
    'claude',
  );
  crew.headless('spare', SCRIPT);
  const [head, mesh] = [project.git('rev-parse', 'HEAD'), await world.up()];
  expect((await world.cli('plan', file, '--detach')).code).toBe(0);

  await until(
    () => project.git('branch', '--list', 'night') && project.landed('night').length >= 15,
    150_000,
  );
  const bridges =
    (await world.shell(`cat /proc/${mesh.child.pid}/task/${mesh.child.pid}/children`)).stdout.match(
      /\d+/g,
    ) ?? [];
  mesh.signal('SIGKILL');
  for (const pid of bridges) crew.kill(Number(pid));
  await world.tmux('kill-server').catch(() => {});
  for (const { pid } of crew.processes()) crew.kill(pid);
  await mesh.done;
  await world.up();

  await world.cli('wait', '--group', 'g');
  const { code, json: report } = await world.cli('report', '--group', 'g', '--json', '--exit-code');
  const ids = (rows) => rows.map(({ job_id }) => job_id);
  expect(
    [code, ids(report.failed), ids(report.cancelled), report.landed.length],
    (await world.cli('report')).stdout,
  ).toEqual([1, ['g.t41', 'g.t45'], ['g.t49'], TASKS - 3]);
  const log = project
    .git('log', '--format=%H %(trailers:key=Jobwire-Job,valueonly)', 'main..night')
    .split('\n')
    .filter(Boolean);
  expect(report.landed.map(({ job_id, landed }) => `${landed.commit} ${job_id}`).sort()).toEqual(
    log.sort(),
  );
  const files = project.git('ls-tree', '--name-only', 'night:src').split('\n');
  expect(
    files
      .filter((name) => name.startsWith('t'))
      .map((name) => `g.${name}`)
      .sort(),
  ).toEqual(ids(report.landed).sort());
  expect(files.filter((name) => name.startsWith('half')).length).toBe(5);
  expect([
    project.git('show', 'night:src/a'),
    project.noted('passed').includes(project.git('rev-parse', 'night')),
  ]).toEqual(['t0\nt1\nt2', true]);
  expect(() => project.git('grep', 'bad', 'night', '--', 'src')).toThrow();
  for (const { job_id } of report.failed)
    expect(project.git('show', `jobwire/${job_id}:src/${job_id.slice(2)}`)).toBe('bad');
  expect([
    project.noted('too-early'),
    crew.events('overlap'),
    project.git('rev-parse', 'HEAD'),
    project.git('status', '--porcelain'),
  ]).toEqual([[], [], head, '']);
  const causes = (await (await world.client()).groups.jobs('g')).map(({ cause }) => cause);
  expect(causes).toEqual(
    expect.arrayContaining(['check_failed', 'crash', 'conflict', 'usage_limit']),
  );
  await crew.allGone();
});
