import type { JobState } from '../protocol/state.ts';
import { isOpen } from '../protocol/statuses.ts';
import type { Fleet } from './fleet.ts';
import { needsPerson } from './needs.ts';
import { type NextStep, nextSteps } from './next-steps.ts';
import { standingOf } from './standing.ts';

// The one account of a job. Every front end shows this, and works out nothing for itself.

/** In the order in which a person should read them. */
export const SECTIONS = {
  waiting_on_you: 'Waiting on you',
  stopped: 'Stopped without reporting',
  undelivered: 'Not delivered',
  failed: 'Failed',
  still_open: 'Still open',
  landed: 'Landed',
  finished_late: 'Finished late',
  finished: 'Finished',
  cancelled: 'Cancelled',
} as const;
export type Section = keyof typeof SECTIONS;
export const SECTION_ORDER = Object.keys(SECTIONS) as Section[];

export interface Account {
  /** A job needs a person exactly if this is `waiting_on_you`. */
  readonly section: Section;
  readonly why: string;
  readonly next: readonly NextStep[];
}

/** The cheap part of an account, for counting and sorting. */
export function sectionOf(state: JobState, fleet: Fleet): Section {
  const { status } = state;
  if (needsPerson(state, fleet)) return 'waiting_on_you';
  if (isOpen(status)) return 'still_open';
  if (state.landed?.commit) return 'landed';
  if (status === 'completed') return state.late ? 'finished_late' : 'finished';
  if (status === 'error') return 'failed';
  return status === 'cancelled' || status === 'undelivered' ? status : 'stopped';
}

/** `unusedResult`: a result was refused or set aside, which only the job's history and alerts tell. */
export function accountOf(state: JobState, fleet: Fleet, unusedResult: boolean = false): Account {
  return {
    section: sectionOf(state, fleet),
    why: standingOf(state, fleet),
    next: nextSteps(state, fleet, unusedResult),
  };
}
