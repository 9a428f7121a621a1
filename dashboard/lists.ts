import type { JobState } from '../protocol/state.ts';
import { sumUsage } from '../protocol/usage.ts';
import { accountOf, SECTIONS, type Section, sectionOf } from '../views/account.ts';
import { type Fleet, legOf, openRequestsOf } from '../views/fleet.ts';
import { attemptText } from '../views/job-text.ts';
import { REPORT_ORDER } from '../views/summary.ts';
import { type Count, type GroupView, type JobRow, type Overview, PAGE } from './payloads.ts';

const MAX_NEEDS = 200;

export interface Choice {
  readonly group?: string;
  readonly section?: string;
  readonly shown?: number;
}

function rowOf(state: JobState, fleet: Fleet): JobRow {
  const { job_id, title, group, target, agent, status, reason, final, late, stalled } = state;
  const { landed, usage, created_at, started_at, ended_at, updated_at } = state;
  return {
    ...{ job_id, title, group, target, agent, status, reason, final, late, stalled },
    ...{ landed, usage, created_at, started_at, ended_at, updated_at },
    ...accountOf(state, fleet),
    approvals: openRequestsOf(state),
  };
}

function bySection(jobs: Iterable<JobState>, fleet: Fleet): Map<Section, JobState[]> {
  const sections = new Map(REPORT_ORDER.map((section): [Section, JobState[]] => [section, []]));
  for (const state of jobs) sections.get(sectionOf(state, fleet))?.push(state);
  return sections;
}

function countsOf(sections: ReadonlyMap<Section, readonly JobState[]>): Count[] {
  return [...sections].map(([section, { length }]) => ({
    section,
    label: SECTIONS[section],
    count: length,
  }));
}

/** `found` are the jobs that match the search, oldest first. Only the rows that are shown get their account. */
export function overviewOf(
  fleet: Fleet,
  found: readonly JobState[],
  { group, section, shown = PAGE }: Choice,
): Overview {
  const needs: JobState[] = [];
  const groups = new Set<string>();
  for (const state of fleet.jobs.values()) {
    if (state.group !== null) groups.add(state.group);
    if (sectionOf(state, fleet) === 'waiting_on_you') needs.push(state);
  }
  const matches = group ? found.filter((state) => state.group === group) : found;
  const sections = bySection(matches, fleet);
  const chosen = sections.get(section as Section) ?? matches;
  const rows = (jobs: JobState[]): JobRow[] => jobs.map((state) => rowOf(state, fleet));
  // A request expires, so it must not be among those that are left out.
  needs.sort((a, b) => openRequestsOf(b).length - openRequestsOf(a).length);
  return {
    needs: rows(needs.slice(0, MAX_NEEDS)),
    need_count: needs.length,
    agents: fleet.agents.map((agent) => ({
      ...agent,
      job_title: fleet.jobs.get(agent.job_id ?? '')?.title ?? null,
      question: fleet.questions.get(agent.agent_id),
    })),
    groups: [...groups].reverse(),
    counts: countsOf(sections),
    jobs: rows(chosen.slice(-shown).reverse()),
    job_count: chosen.length,
  };
}

export function groupViewOf(fleet: Fleet, group: string): GroupView {
  const jobs = [...fleet.jobs.values()].filter((state) => state.group === group);
  const waves = new Map<string, number>();
  // A job is always submitted after those that it follows.
  for (const { job_id, after } of jobs)
    waves.set(job_id, 1 + Math.max(0, ...after.map((id) => waves.get(id) ?? 0)));
  const rows = jobs.map((state) => ({
    ...rowOf(state, fleet),
    after: state.after,
    wave: waves.get(state.job_id) ?? 1,
    attempt_text: attemptText(state),
  }));
  const usage = sumUsage(jobs.filter((state) => !legOf(state, fleet)).map((state) => state.usage));
  return {
    counts: countsOf(bySection(jobs, fleet)),
    cost_usd: usage?.cost_usd ?? null,
    jobs: rows.sort((a, b) => a.wave - b.wave),
  };
}
