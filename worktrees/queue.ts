import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ChoreNews } from '../protocol/chores.ts';
import { commitOnto } from './candidate.ts';
import { type CheckOf, type Checks, signatureOf } from './checks.ts';
import type { Chore } from './chore.ts';
import type { Repository } from './repository.ts';
import { BranchMoved, checkoutOf, moveCheckout, UserFiles } from './user-checkout.ts';

/** How long a job waits before the user's checkout is looked at again, at first and at most. */
const FIRST_REST_MS = 1000;
const LONGEST_REST_MS = 10_000;
/** The user's own git holds the index for a moment at a time. */
const MOVE_TRIES = 5;
const MOVE_PAUSE_MS = 200;

interface Member extends Omit<CheckOf, 'shell'> {
  readonly chore: Chore;
  restMs: number;
  restUntilMs: number;
  resolve(news: ChoreNews): void;
  reject(error: unknown): void;
}

interface Candidate {
  /** The branch as it was. Undefined if it has yet to be made. */
  readonly tip: string | undefined;
  readonly base: string;
  /** Each job's own commit, in order. The last is the new tip. */
  readonly commits: ReadonlyMap<Member, string>;
}

/** M2: the jobs that wait to land on one branch. They are merged and checked together, and split when that fails. */
export class MergeQueue {
  private members: Member[] = [];
  /** These failed together, and have not passed since. */
  private suspects: Member[] = [];
  private isRunning = false;

  constructor(
    private readonly repository: Repository,
    private readonly branch: string,
    private readonly checks: Checks,
  ) {}

  /** Resolves with the last news of the chore. */
  land(job: Pick<Member, 'chore' | 'plan' | 'worktree'>): Promise<ChoreNews> {
    return new Promise((resolve, reject) => {
      this.members.push({ ...job, restMs: FIRST_REST_MS, restUntilMs: 0, resolve, reject });
      this.members.sort((a, b) => a.chore.rank - b.chore.rank);
      if (!this.isRunning) void this.run();
    });
  }

  private async run(): Promise<void> {
    this.isRunning = true;
    while (this.members.length > 0) {
      const [first] = this.nextBatch();
      let batch: Member[] = [];
      if (!first) await sleep(MOVE_PAUSE_MS);
      else
        await this.checks
          .inTurn(first.plan, () => {
            // Chosen only now, so that all who came during the wait for a turn are in it.
            batch = this.nextBatch();
            return batch.length > 0 ? this.round(batch) : Promise.resolve();
          })
          .catch((error: unknown) => {
            for (const member of batch) if (this.leave(member)) member.reject(error);
          });
    }
    this.isRunning = false;
  }

  private leave(member: Member): boolean {
    const wasIn = this.members.includes(member);
    this.members = this.members.filter((other) => other !== member);
    this.suspects = this.suspects.filter((other) => other !== member);
    return wasIn;
  }

  private finish(member: Member, news: ChoreNews): void {
    this.leave(member);
    member.resolve(news);
  }

  private nextBatch(): Member[] {
    for (const member of this.members)
      if (member.chore.signal.aborted) this.finish(member, { is: 'not_landed' });
    const isDue = ({ restUntilMs }: Member): boolean => restUntilMs <= performance.now();
    const suspects = this.suspects.filter(isDue);
    if (suspects.length > 0) return suspects.slice(0, Math.ceil(suspects.length / 2));
    const due = this.members.filter(isDue);
    return due.filter((member) => signatureOf(member) === signatureOf(due[0] ?? member));
  }

  private rest(member: Member, news: ChoreNews): void {
    member.chore.tell(news);
    member.restUntilMs = performance.now() + member.restMs;
    member.restMs = Math.min(2 * member.restMs, LONGEST_REST_MS);
  }

  /** A job is judged only against the branch itself. One that clashes with another of the batch waits for the next round. */
  private async build(batch: readonly Member[]): Promise<Candidate> {
    const { git } = this.repository;
    const [tip, checkout] = await Promise.all([
      git.tipOf(this.branch),
      checkoutOf(git, this.branch),
    ]);
    const user = checkout && (await UserFiles.read(git, checkout));
    const base = tip ?? batch[0]?.plan.work?.base ?? '';
    const commits = new Map<Member, string>();
    let parent = base;
    for (const member of batch) {
      const made = await commitOnto(git, parent, member.chore.jobId, member.plan, user);
      if ('commit' in made) {
        parent = made.commit;
        commits.set(member, parent);
        member.chore.clearObstacle();
      } else if (made.news.is === 'obstructed') this.rest(member, made.news);
      else if (parent === base) this.finish(member, made.news);
    }
    return { tip, base, commits };
  }

  private async round(batch: readonly Member[]): Promise<void> {
    const candidate = await this.build(batch);
    const members = [...candidate.commits.keys()];
    const [first, last] = [members[0], [...candidate.commits.values()].at(-1)];
    if (!first || !last) return;
    const signal = AbortSignal.any(members.map(({ chore }) => chore.signal));
    try {
      if (first.plan.check) {
        const isAlone = members.length === 1;
        const news = await this.checks.run(
          { ...first, shell: { ...first.chore.shell, signal } },
          last,
          isAlone ? candidate.base : null,
        );
        if (news.failure) {
          this.suspects = isAlone ? [] : members;
          if (isAlone) this.finish(first, news);
          return;
        }
      }
      // M5: from here on no cancel is acknowledged, until the registry hears how this went.
      await Promise.all(members.map(({ chore }) => chore.askToLand(last, signal)));
      const obstacle = await this.move(candidate.tip, last);
      for (const [member, commit] of candidate.commits)
        this.finish(
          member,
          obstacle
            ? { is: 'not_landed', obstacle: { by: 'checkout_dirty', why: obstacle } }
            : { is: 'landed', commit },
        );
    } catch (error) {
      if (!signal.aborted && !(error instanceof BranchMoved)) throw error;
      for (const member of members)
        if (member.chore.hasAsked) this.finish(member, { is: 'not_landed' });
    }
  }

  private async move(from: string | undefined, to: string): Promise<string | undefined> {
    const { repository, branch } = this;
    const ref = `refs/heads/${branch}`;
    for (let tries = 1; ; tries++) {
      const checkout = await checkoutOf(repository.git, branch);
      if ((await repository.git.tipOf(branch)) !== from) throw new BranchMoved();
      if (!checkout) return void (await repository.setRef(ref, to, 'land', from ?? ''));
      if (!from)
        return `${checkout.path} is on ${branch}, which has no commit yet. Commit there, or switch to another branch.`;
      const move = { checkout, ref, from, to };
      const locks = [repository.lockOf(ref), join(checkout.record, 'HEAD.lock')];
      const obstacle = await repository.change({ move, locks }, (begin) =>
        moveCheckout(repository.git, move, begin),
      );
      if (!obstacle || tries === MOVE_TRIES) return obstacle;
      await sleep(MOVE_PAUSE_MS);
    }
  }
}
