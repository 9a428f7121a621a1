import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { compare, inTurns, type Row, type Settings } from './figures.ts';
import { newRepository } from './landing.ts';
import { BIN, type Rig, type Site, STORES } from './rig.ts';

const TASKS = 100;
const AGENTS = 8;
const CHECK = 'sleep 1';

const PROJECT = `[defaults]
start = "instant"
check = "${CHECK}"
land = "night"
parallel = ${AGENTS}
checks = ${AGENTS}

[agents.instant]
command = ["sh", "-c", "touch $JOBWIRE_JOB"]
format = "text"
`;

const SHELL_LOOP = `git switch -qc night; for n in $(seq ${TASKS}); do
  git worktree add -q -b job ../job night; (cd ../job; touch task-$n; git add -A; git commit -qm work; ${CHECK})
  git merge -q --ff-only job; git worktree remove ../job; git branch -qD job
done`;

/** Gives the seconds that a command takes to land every task. */
async function night(rig: Rig, site: Site, argv: readonly string[]): Promise<number> {
  const cwd = await newRepository(rig, site, 200);
  const run = (program = '', ...args: string[]): Promise<{ stdout: string }> =>
    promisify(execFile)(program, args, { cwd, env: site.env });
  const tasks = Array.from({ length: TASKS }, (_, at) => `- [ ] Task ${at}\n`);
  writeFileSync(join(cwd, 'tasks.md'), tasks.join(''));
  writeFileSync(join(cwd, 'jobwire.toml'), PROJECT);
  const startMs = performance.now();
  await run(...argv);
  const tookMs = performance.now() - startMs;
  const landed = Number((await run('git', 'rev-list', '--count', 'main..night')).stdout);
  if (landed !== TASKS) throw new Error(`${landed} tasks have landed.`);
  return tookMs / 1000;
}

export async function nights(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const [sqlite, redis] = [await rig.site('SQLite'), await rig.site('Redis')];
  for (const site of [sqlite, redis]) await rig.up(site);
  let count = 0;
  const plan = (): string[] => [
    process.execPath,
    BIN,
    'plan',
    'tasks.md',
    '--group',
    `g${count++}`,
  ];
  const times = await inTurns(rounds, {
    SQLite: () => night(rig, sqlite, plan()),
    Redis: () => night(rig, redis, plan()),
    shell: () => night(rig, sqlite, ['sh', '-ec', SHELL_LOOP]),
  });
  return STORES.map((store) =>
    compare(`A night of ${TASKS} tasks, ${store}: s`, times[store], ['A shell loop', times.shell], {
      atMost: 0.5,
    }),
  );
}
