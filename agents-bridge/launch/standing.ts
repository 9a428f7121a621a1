import { wordsOf } from '../../protocol/causes.ts';
import type { Standing, StandingNews } from '../../protocol/launches.ts';
import type { Launch } from './launch.ts';

const FIRST_BACK_OFF_MS = 1000;
const MAX_BACK_OFF_MS = 60_000;

/** S6: one standing agent, which is launched again whenever it ends. */
export class StandingAgent {
  launch: Launch;
  private backOffMs = 0;
  private restUntilMs = 0;
  private readyAtMs: number | undefined;
  private problem: StandingNews['problem'] | undefined;
  private isTold = true;

  constructor(
    readonly name: string,
    readonly revision: number,
    private readonly newLaunch: () => Launch,
  ) {
    this.launch = newLaunch();
  }

  isIn({ agents }: Standing): boolean {
    return agents.some(({ name, revision }) => name === this.name && revision === this.revision);
  }

  get isDue(): boolean {
    return this.launch.needsStart && performance.now() >= this.restUntilMs;
  }

  repeatAll(): void {
    this.isTold = false;
  }

  /** Makes room for the next launch if the last has ended. */
  keepUp(): void {
    const { exit, wasReady, folder } = this.launch;
    const nowMs = performance.now();
    if (wasReady && this.readyAtMs === undefined) {
      this.readyAtMs = nowMs;
      this.note(null);
    }
    if (!exit) return;
    if (exit.how === 'cannot_run') this.note({ why: exit.why, screen: exit.screen });
    if (nowMs - (this.readyAtMs ?? nowMs) > MAX_BACK_OFF_MS) this.backOffMs = 0;
    this.restUntilMs = nowMs + this.backOffMs;
    this.backOffMs = Math.min(MAX_BACK_OFF_MS, 2 * this.backOffMs || FIRST_BACK_OFF_MS);
    this.readyAtMs = undefined;
    folder.remove();
    this.launch = this.newLaunch();
  }

  holdBack(maxAgents: number): void {
    this.note({ why: wordsOf({ kind: 'max_agents', limit: maxAgents }) });
  }

  news(): StandingNews[] {
    const { name, revision, problem, isTold } = this;
    this.isTold = true;
    return isTold || problem === undefined ? [] : [{ name, revision, problem }];
  }

  private note(problem: StandingNews['problem']): void {
    this.isTold &&= this.problem !== undefined && problem?.why === this.problem?.why;
    this.problem = problem;
  }
}
