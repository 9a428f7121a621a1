import { readdirSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import type { ChorePlan, CodeOptions, NewsOf } from '../protocol/chores.ts';
import { orUndefined } from '../protocol/errors.ts';
import { type Ran, runCommand, type Shell, setupTimeoutOf, unlessKilled } from './command.ts';
import type { JobWorktree } from './job-worktree.ts';
import type { Repository } from './repository.ts';
import { Worktree } from './worktree.ts';

const MAX_REMEMBERED = 100;

export interface CheckOf {
  readonly worktree: JobWorktree;
  readonly plan: ChorePlan;
  readonly shell: Shell;
}

/** Two jobs with the same signature are checked in the same way. */
export function signatureOf({ plan, worktree }: Omit<CheckOf, 'shell'>): string {
  return JSON.stringify([plan.check, plan.worktree?.setup, worktree.checkout]);
}

/** V2: the checks of one repository, which take turns because test suites share ports. */
export class Checks {
  private readonly limit = pLimit(1);
  /** The worktrees that checks run in. Each is used again, since only what differs is then written. */
  private readonly places = new Map<number, { worktree: Worktree; isBusy: boolean }>();
  /** Whether a commit fails, by the commit and the signature. */
  private readonly fails = new Map<string, boolean>();

  inTurn<Result>({ check }: ChorePlan, work: () => Promise<Result>): Promise<Result> {
    if (!check) return work();
    this.limit.concurrency = check.at_once;
    return this.limit(work);
  }

  /** V1: runs the check on exactly this commit. `base` is tried too if it fails. Call it in a turn. */
  async run(of: CheckOf, commit: string, base: string | null): Promise<NewsOf<'checked'>> {
    const { failure, output } = await this.runOn(of, commit);
    const key = `${base} ${signatureOf(of)}`;
    const base_failed =
      !!failure &&
      base !== null &&
      (this.fails.get(key) ?? (await this.runOn(of, base)).failure !== null);
    return { is: 'checked', commit, failure, base_failed, output };
  }

  /** Removes the worktrees that no check is using, and those that an earlier start left. */
  async clear(repository: Repository): Promise<void> {
    const left = (orUndefined(() => readdirSync(repository.folder)) ?? []).flatMap(
      (name) => /^_check(\d+)-\w+$/.exec(name)?.[1] ?? [],
    );
    for (const number of left.map(Number)) {
      const place = this.placeAt(repository, number);
      if (place.isBusy) continue;
      place.isBusy = true;
      await place.worktree.remove().finally(() => this.places.delete(number));
    }
  }

  private placeAt(repository: Repository, number: number): { worktree: Worktree; isBusy: boolean } {
    const place = this.places.get(number) ?? {
      worktree: new Worktree(repository, `_check${number}`),
      isBusy: false,
    };
    this.places.set(number, place);
    return place;
  }

  private async runOn(of: CheckOf, commit: string): Promise<Ran> {
    let number = 1;
    while (this.places.get(number)?.isBusy) number++;
    const place = this.placeAt(of.worktree.repository, number);
    place.isBusy = true;
    try {
      const ran = await unlessKilled(() =>
        checkIn(place.worktree, of.worktree, of.plan, commit, of.shell),
      );
      if (this.fails.size >= MAX_REMEMBERED) this.fails.clear();
      this.fails.set(`${commit} ${signatureOf(of)}`, ran.failure !== null);
      return ran;
    } finally {
      place.isBusy = false;
    }
  }
}

/** Nothing of an earlier check stays, not even ignored files: a stale build could pass for the code. */
async function reset(place: Worktree, commit: string): Promise<void> {
  await place.setFiles(commit);
  await place.git.run(['update-ref', '--no-deref', 'HEAD', commit]);
  await place.git.run(['clean', '-ffdxq']);
}

export async function checkIn(
  place: Worktree,
  worktree: Pick<JobWorktree, 'checkout' | 'user'>,
  plan: CodeOptions,
  commit: string,
  shell: Shell,
): Promise<Ran> {
  shell.signal.throwIfAborted();
  await (place.exists ? reset(place, commit).catch(() => place.make(commit)) : place.make(commit));
  await place.copyIncluded(worktree.user);
  const folder = join(place.path, worktree.checkout.prefix);
  await mkdir(folder, { recursive: true });
  const setup = plan.worktree?.setup;
  const setUp = setup
    ? await runCommand(setup, { ...shell, folder, timeoutMs: setupTimeoutOf(plan) })
    : undefined;
  if (setUp?.failure)
    return { ...setUp, failure: `could not run, because the setup command ${setUp.failure}` };
  return plan.check
    ? runCommand(plan.check.command, { ...shell, folder, timeoutMs: plan.check.timeout_ms })
    : { failure: null, output: '' };
}
