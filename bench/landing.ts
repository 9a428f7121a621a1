import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { JobState, Mesh } from '../index.ts';
import { compare, inTurns, type Row, type Settings, spread } from './figures.ts';
import type { Rig, Site } from './rig.ts';

const READY_JOBS = 40;
const FILES = 20_000;
const JOBS_IN_TURN = 3;

/** What one job takes by hand: a worktree, a commit, a checkout for each of its two checks, the merge, and clearing away. */
const BARE_GIT = `for n in $(seq ${JOBS_IN_TURN}); do
  git worktree add -q -b job ../job main; echo $$ > ../job/new-$$-$n
  git -C ../job add -A; git -C ../job commit -qm work
  if [ $n = 1 ]; then git worktree add -q --detach ../check job; else git -C ../check checkout -qf --detach job; git -C ../check clean -ffdxq; fi
  merged=$(git commit-tree -p main -m work $(git merge-tree --write-tree main job))
  git -C ../check checkout -qf --detach $merged; git -C ../check clean -ffdxq
  git merge -q --ff-only $merged
  git worktree remove ../job; git branch -qD job
done`;

async function shell(script: string, cwd: string, { env }: Site): Promise<void> {
  await promisify(execFile)('sh', ['-ec', script], { cwd, env });
}

export async function newRepository(rig: Rig, site: Site, files: number): Promise<string> {
  const folder = join(rig.folder(), 'project');
  for (let file = 0; file < files; file++) {
    mkdirSync(join(folder, `d${file % 200}`), { recursive: true });
    writeFileSync(
      join(folder, `d${file % 200}`, `f${file}`),
      `The text of file ${file}.\n`.repeat(40),
    );
  }
  const identity =
    'git config user.name A; git config user.email a@example.org; git config gc.auto 0';
  await shell(
    `git init -q -b main; ${identity}; git add .; git commit -qm Begin; git gc -q`,
    folder,
    site,
  );
  return folder;
}

function submit(mesh: Mesh, workdir: string, script: string, check: string): Promise<JobState> {
  const start = [{ name: 'agent', command: ['sh', '-c', script], format: 'text' }];
  return mesh.submit({ prompt: 'Add a file', workdir, start, check, land: 'main', fixes: 1 });
}

function ends(mesh: Mesh, { job_id }: JobState): Promise<JobState> {
  return mesh.waitUntil(job_id, ({ final, chore }) => final && !chore);
}

/** The bad job passes by itself, and fails together with the first. */
async function queueRuns(rig: Rig, site: Site, badAt: number | undefined): Promise<number> {
  const mesh = await rig.client(site);
  const workdir = await newRepository(rig, site, 1);
  const [gate, runs] = [join(workdir, '../go'), join(workdir, '../runs')];
  const check = `until [ -e ${gate} ]; do sleep 0.1; done; if git log -1 | grep -q Jobwire-Job; then echo >> ${runs}; fi; ! ls f0 bad`;
  const jobs: JobState[] = [];
  for (let at = 0; at < READY_JOBS; at++)
    jobs.push(
      await submit(
        mesh,
        workdir,
        at === badAt ? '[ -e bad ] && mv bad good || touch bad' : `touch f${at}`,
        check,
      ),
    );
  for (const { job_id } of jobs) await mesh.waitUntil(job_id, ({ chore }) => chore === 'check');
  writeFileSync(gate, '');
  const states = await Promise.all(jobs.map((job) => ends(mesh, job)));
  const wrong = states.find(
    ({ status, attempt }, at) => status !== 'completed' || attempt !== (at === badAt ? 2 : 1),
  );
  if (wrong)
    throw new Error(
      `Job ${wrong.job_id} is ${wrong.status} in attempt ${wrong.attempt}: ${wrong.detail}`,
    );
  return existsSync(runs) ? readFileSync(runs).length : 0;
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / JOBS_IN_TURN;
}

export async function landing(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const site = await rig.site('SQLite');
  await rig.up(site);
  const mesh = await rig.client(site);
  const runs = { good: [] as number[], bad: [] as number[] };
  for (let round = 0; round < rounds; round++) {
    runs.good.push(await queueRuns(rig, site, undefined));
    runs.bad.push(await queueRuns(rig, site, 1 + ((17 * (round + 1)) % (READY_JOBS - 1))));
  }
  const workdir = await newRepository(rig, site, FILES);
  const times = await inTurns(rounds, {
    ours: () =>
      timed(async () => {
        for (let job = 0; job < JOBS_IN_TURN; job++)
          await ends(mesh, await submit(mesh, workdir, 'touch $JOBWIRE_JOB', 'true'));
      }),
    git: async () => {
      // The worktree of jobwire's checks is being removed, which is not to slow its peer.
      await shell(
        'until [ $(git worktree list | wc -l) = 1 ]; do sleep 0.2; done; sleep 2',
        workdir,
        site,
      );
      const tookMs = await timed(() => shell(BARE_GIT, workdir, site));
      await shell('git worktree remove ../check', workdir, site);
      return tookMs;
    },
  });
  const atMost = (work: string, counts: number[], limit: number): Row => {
    return {
      work,
      ours: spread(counts),
      target: `at most ${limit}`,
      met: Math.max(...counts) <= limit,
    };
  };
  return [
    atMost(`${READY_JOBS} ready jobs: runs of the check in the queue`, runs.good, 10),
    atMost('The same with one bad job, until it has landed too', runs.bad, 20),
    compare(
      `A job in a repository of ${FILES.toLocaleString('en')} files: ms`,
      times.ours,
      ['Bare git', times.git],
      { atMost: 2 },
    ),
  ];
}
