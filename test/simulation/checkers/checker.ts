import type { Order } from '../../../protocol/bridge.ts';
import type { JournalEntry } from '../../../protocol/journal.ts';
import type { Report } from '../../../protocol/report.ts';
import type { JobState } from '../../../protocol/state.ts';
import type { Reservation } from '../../../protocol/team.ts';
import type { Commit } from '../../../store/store.ts';
import type { Assigned } from '../agents.ts';
import type { Landing } from '../fakes/repository.ts';
import type { Process } from '../scheduler.ts';

export interface Waiter {
  readonly name: string;
  readonly jobId: string;
}

/** `name` is its job's id, or that of a standing agent. */
export interface Started {
  readonly name: string;
  readonly pid: number;
}

export type Committed = Pick<Commit, 'history' | 'records' | 'deletions'> & {
  readonly states: readonly JobState[];
};

/** All that a checker gets to see. None of it comes from inside a process. */
export interface Sightings {
  // At the store
  journalled(entries: readonly JournalEntry[]): void;
  journalRead(writer: Process): void;
  writerAwake(): void;
  /** All of a commit, also for a job that took the id of a deleted one. */
  written(commit: Committed, writer: Process): void;
  /** The same without such a job, which a checker that follows an id would take for the old one. */
  committed(commit: Committed, writer: Process): void;
  deleted(jobId: string): void;
  // At the broker
  acknowledged(report: Report): void;
  receipted(report: Report): void;
  published(state: JobState): void;
  ordered(order: Order): void;
  // At the panes and the agents
  typed(assigned: Assigned): void;
  printed(assigned: Assigned): void;
  spooled(report: Report): void;
  sent(report: Report, by: Process): void;
  emitted(report: Report, via: 'mesh' | 'spool'): void;
  agentBegan(agent: Started): void;
  agentEnded(agent: Started): void;
  // At the repository. A check is known by its commit, or without a worktree by its command.
  passed(subject: string): void;
  landed(landing: Landing): void;
  tidied(jobId: string): void;
  // At the clients
  answered(key: string, state: JobState): void;
  granted(reservations: readonly Reservation[]): void;
  waitBegan(waiter: Waiter): void;
  waitHeard(waiter: Waiter, state: JobState): void;
  waitEnded(waiter: Waiter, state: JobState): void;
}

export interface Checker extends Partial<Sightings> {
  /** What is still to happen. The run goes on until nothing is, and fails if that takes too long. */
  awaited?(): string | undefined;
}

export type Fail = (message: string) => void;
