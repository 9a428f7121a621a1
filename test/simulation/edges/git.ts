// Stands in for all in client/git/ and worktrees/ that runs git or a command.
import { commitOf } from '../fakes/repository.ts';
import { world } from '../world.ts';
import { mkdirSync, rmSync } from './fs.ts';
import pLimit from './p-limit.ts';
import { setTimeout as sleep } from './system.ts';

/** Git takes a moment, in which the bridge may die. */
async function aMoment(): Promise<void> {
  world.tempt(1);
  await sleep(world.random.between(1, 60));
}

export class Git {
  with = (): Git => this;
  tipOf = (): Promise<string> => aMoment().then(() => world.repository.tip);
}

export const checkFitness = async (): Promise<string> => world.repository.tip;
export const headOf = async (): Promise<string> => 'main';
export const findCheckout = async () => ({ top: '/project', commonFolder: '/g', prefix: '' });

export class Repository {
  readonly git = new Git();
  readonly commonFolder = '/g';
  static interrupted = (): string[] => [];
  settle = async (): Promise<void> => undefined;

  async setRef(_ref: string, commit: string, _why: string, from: string): Promise<void> {
    world.tempt(30);
    await aMoment();
    world.repository.move(from, commit);
    world.tempt(30);
    await aMoment();
    if (world.suffers('lost reply: git', 300)) throw new Error('git was killed');
  }
}

export class JobWorktree {
  readonly repository: Repository;
  readonly jobId: string;
  readonly path: string;

  constructor(repository: Repository, jobId: string) {
    this.repository = repository;
    this.jobId = jobId;
    this.path = `/worktrees/${jobId}`;
  }
}

export async function prepare({ jobId, path }: JobWorktree, { work, isBehind }) {
  await aMoment();
  if (world.repository.has('a failing setup', jobId, 0.04)) return { is: 'refused', why: 'setup' };
  mkdirSync(path, { recursive: true });
  const base = work?.base && !isBehind ? work.base : world.repository.tip;
  return { is: 'prepared', workdir: path, repository: '/project', base };
}

export async function save({ jobId }: JobWorktree, { work, protect }) {
  await aMoment();
  const { repository } = world;
  const edits = repository.edits.get(jobId) ?? 0;
  const commit = commitOf(jobId, edits);
  const files = edits > 0 ? ['a.ts'] : [];
  const guarded = { files, count: 1, digest: commit.slice(0, 12) };
  return {
    ...{ is: 'saved', base: work.base, commit, files, file_count: files.length },
    unfinished: repository.has('conflict markers', commit, 0.05) ? 'It has markers.' : null,
    protected: protect && repository.has('a protected file', commit, 0.7) ? guarded : null,
  };
}

export async function tidy({ jobId, path }: JobWorktree) {
  await aMoment();
  rmSync(path);
  world.tell('tidied', jobId);
  return { is: 'tidied', kept: null };
}

async function check(subject: string, passes: boolean, signal: AbortSignal) {
  await sleep(world.random.between(20, 700), null, { signal });
  if (passes) world.tell('passed', subject);
  return { failure: passes ? null : 'exited with status 1', output: '' };
}

export function runCommand(command: string, { signal }) {
  return check(command, world.random.chance(0.7), signal);
}

export const unlessKilled = (run) => run();
export const signatureOf = ({ plan }): string => String(!!plan.check);

export class Checks {
  readonly #limit = pLimit(1);
  inTurn = (_plan, work) => this.#limit(work);
  clear = async (): Promise<void> => undefined;

  async run({ shell }, commit: string) {
    const ran = await check(commit, !world.repository.has('a bug', commit, 0.2), shell.signal);
    return { is: 'checked', commit, base_failed: false, ...ran };
  }
}

export async function findLanding(_git, jobId: string, { work }): Promise<string | undefined> {
  await aMoment();
  const { repository } = world;
  const all = repository.between(work.base, repository.tip);
  return all.find((one) => one.jobId === jobId && one.work === work.commit)?.commit;
}

export async function commitOnto(_git, parent: string, jobId: string, { work }) {
  await aMoment();
  const { repository, random } = world;
  const commit = commitOf(parent, work.commit);
  if (repository.has('a conflict', commit, 0.1))
    return { news: { is: 'conflict', files: ['a.ts'], output: '' } };
  if (random.chance(0.05))
    return { news: { is: 'obstructed', obstacle: { by: 'checkout_dirty', why: 'It is edited.' } } };
  repository.landings.set(commit, { commit, parent, jobId, work: work.commit });
  return { commit };
}

export class BranchMoved extends Error {}
export const checkoutOf = async (): Promise<undefined> => undefined;
export const [moveCheckout, UserFiles] = [undefined, undefined];
