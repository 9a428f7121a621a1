import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { type Checkout, findCheckout } from '../client/git/fitness.ts';
import { Git } from '../client/git/git.ts';
import { Family, markOf } from '../client/processes/family.ts';
import { sweep } from '../client/processes/sweep.ts';
import { type Observation, type Order, observationsFor } from '../protocol/bridge.ts';
import type { ChoreNews, ChorePlan } from '../protocol/chores.ts';
import { badUsage } from '../protocol/errors.ts';
import { findLanding } from './candidate.ts';
import { Checks } from './checks.ts';
import { Chore, type ChoreParts } from './chore.ts';
import { type Ran, runCommand, unlessKilled } from './command.ts';
import { JobWorktree } from './job-worktree.ts';
import { prepare } from './prepare.ts';
import { MergeQueue } from './queue.ts';
import { Repository } from './repository.ts';
import { save } from './save.ts';
import { tidy } from './tidy.ts';

const GRACE_MS = 2000;
/** The worktrees of checks are removed when there has been no chore for this long. */
const IDLE_MS = 3000;

export interface ChoresOptions extends Omit<ChoreParts, 'variables'> {
  /** Where this bridge keeps its worktrees. */
  readonly folder: string;
  /** Why it may run no command, if it may not (S7). */
  readonly forbidden: string | undefined;
}

function remembered<Value>(all: Map<string, Value>, key: string, make: () => Value): Value {
  const value = all.get(key) ?? make();
  all.set(key, value);
  return value;
}

/** A bridge's work on its jobs' code: it carries out each chore that is ordered, and tells how it went. */
export class Chores {
  private readonly current = new Map<string, Chore>();
  private readonly repositories = new Map<string, Repository>();
  private readonly checks = new Map<string, Checks>();
  private readonly queues = new Map<string, MergeQueue>();
  /** Setups can take minutes, and must not hold up the saving of finished work. */
  private readonly preparing = pLimit(2 * availableParallelism());
  private readonly saving = pLimit(2 * availableParallelism());
  private readonly parts: ChoreParts;
  private readonly git: Git;
  private readonly recovered: Promise<unknown>;
  private busyAtMs: number | undefined;

  constructor(private readonly options: ChoresOptions) {
    const runId = createHash('sha256')
      .update(options.folder)
      .digest('hex')
      .slice(0, 24)
      .toUpperCase();
    const variables = { [markOf(runId)]: '1' };
    this.parts = { ...options, variables };
    this.git = new Git('/', variables);
    this.recovered = this.recover(runId);
  }

  /** M5: a git that a killed bridge left running could still move a branch. So it is ended before anything is decided. */
  private async recover(runId: string): Promise<void> {
    await sweep(new Family(runId, 0), GRACE_MS);
    // If that fails, the repository's next chore tries again and says why.
    await Promise.allSettled(
      Repository.interrupted(this.options.folder).map((folder) =>
        this.repositoryAt(folder).settle(),
      ),
    );
  }

  carryOut(orders: readonly Order[]): { items: Observation[] } {
    const unordered = new Map(this.current);
    const items = orders.flatMap((order): Observation[] => {
      const { job_id, rank, chore: ordered } = order;
      if (!ordered) return [];
      unordered.delete(job_id);
      let chore = this.current.get(job_id);
      if (chore?.number !== ordered.number || chore.rank !== rank || chore.signal.aborted) {
        const last = chore;
        const next = new Chore(order, ordered.number, ordered.kind, this.parts);
        last?.withdraw();
        next.begin(last?.done ?? this.recovered, (plan) => this.perform(next, plan));
        this.current.set(job_id, next);
        chore = next;
      }
      return observationsFor(order, chore.exchange(order));
    });
    for (const [jobId, chore] of unordered) {
      if (chore.signal.aborted) continue;
      chore.withdraw();
      void chore.done.then(() => this.current.get(jobId) === chore && this.current.delete(jobId));
    }
    this.clearIfIdle();
    return { items };
  }

  repeatAll(): void {
    for (const chore of this.current.values()) chore.repeatAll();
  }

  /** Ends the checks that are running, and lets each git finish. */
  async stop(): Promise<void> {
    const all = [...this.current.values()];
    for (const chore of all) chore.withdraw();
    await Promise.all(all.map(({ done }) => done));
    await this.clearChecks();
  }

  private clearIfIdle(): void {
    if (this.current.size > 0) this.busyAtMs = performance.now();
    if (performance.now() - (this.busyAtMs ?? Infinity) < IDLE_MS) return;
    this.busyAtMs = undefined;
    void this.clearChecks();
  }

  private clearChecks(): Promise<unknown> {
    return Promise.allSettled(
      [...this.repositories].map(([folder, repository]) => this.checksOf(folder).clear(repository)),
    );
  }

  private repositoryAt(commonFolder: string): Repository {
    return remembered(
      this.repositories,
      commonFolder,
      () => new Repository(commonFolder, this.options.folder, this.git),
    );
  }

  private checksOf(folder: string): Checks {
    return remembered(this.checks, folder, () => new Checks());
  }

  private async checkoutAt(folder: string): Promise<Checkout> {
    if (!existsSync(folder))
      throw badUsage(`The folder ${folder} is not on the bridge's host. Put it back, and retry.`);
    return findCheckout(this.git.with({}, folder));
  }

  private async perform(chore: Chore, plan: ChorePlan): Promise<ChoreNews> {
    if (this.options.forbidden) throw badUsage(this.options.forbidden);
    if (!plan.worktree) return this.checkInPlace(chore, plan);
    const checkout = await this.saving(() => this.checkoutAt(plan.folder));
    const repository = this.repositoryAt(checkout.commonFolder);
    const worktree = new JobWorktree(
      repository,
      chore.jobId,
      checkout,
      this.git.with({}, checkout.top),
    );
    const checks = this.checksOf(checkout.commonFolder);
    const { shell, rank } = chore;
    switch (chore.kind) {
      case 'prepare':
        return this.preparing(() => prepare(worktree, plan, rank, shell));
      case 'save':
        return this.saving(() => save(worktree, plan));
      case 'check':
        return checks.inTurn(plan, () =>
          checks.run({ worktree, plan, shell }, plan.work?.commit ?? '', plan.work?.base ?? null),
        );
      case 'land':
        return this.land(chore, plan, worktree, checks);
      case 'tidy':
        return this.saving(() => tidy(worktree, plan));
    }
  }

  /** V1 without a worktree: in the workdir as it stands. */
  private async checkInPlace({ shell }: Chore, plan: ChorePlan): Promise<ChoreNews> {
    const { folder, check } = plan;
    const checkout = await this.checkoutAt(folder).catch(() => undefined);
    const run = (): Promise<Ran> =>
      runCommand(check?.command ?? '', { ...shell, folder, timeoutMs: check?.timeout_ms ?? 0 });
    const { failure, output } = await this.checksOf(checkout?.commonFolder ?? folder).inTurn(
      plan,
      () => unlessKilled(run),
    );
    return { is: 'checked', commit: null, failure, base_failed: false, output };
  }

  /** M5: after any failure the branch itself is asked what happened. */
  private async land(
    chore: Chore,
    plan: ChorePlan,
    worktree: JobWorktree,
    checks: Checks,
  ): Promise<ChoreNews> {
    const { repository } = worktree;
    await repository.settle();
    const commit = await findLanding(repository.git, chore.jobId, plan);
    if (commit) return { is: 'landed', commit };
    if (plan.granted || chore.hasAsked) return { is: 'not_landed' };
    const branch = plan.land ?? '';
    const queue = remembered(
      this.queues,
      `${repository.commonFolder}\0${branch}`,
      () => new MergeQueue(repository, branch, checks),
    );
    return queue.land({ chore, plan, worktree });
  }
}
