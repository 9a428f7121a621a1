import { hasCode } from '../protocol/errors.ts';
import type { Limits } from '../protocol/limits.ts';
import type { Alert, HistoryEntry, JobState } from '../protocol/state.ts';
import type { AgentInfo } from '../protocol/team.ts';
import { type Explanation, explain } from './explanation.ts';
import type { Fleet } from './fleet.ts';
import { HistorySummary } from './history.ts';
import { type Period, type Summary, summarise } from './summary.ts';

/** What the views need to ask a mesh. */
export interface Source {
  status(jobId: string): Promise<JobState>;
  list(options: { group?: string }): AsyncIterable<JobState>;
  agents(): Promise<AgentInfo[]>;
  alerts(options: { sinceMs: number }): AsyncIterable<Alert>;
  logs(jobId: string): AsyncIterable<HistoryEntry>;
  task(jobId: string): Promise<{ limits: Limits }>;
}

/** A job that has been deleted is left out. */
export async function statesOf(source: Source, ids: readonly string[]): Promise<JobState[]> {
  const load = (id: string): Promise<JobState | []> =>
    source.status(id).catch((error: unknown) => {
      if (!hasCode(error, 'UNKNOWN_JOB')) throw error;
      return [];
    });
  return (await Promise.all(ids.map(load))).flat();
}

/** Only as much of the fleet as the account of these jobs needs. */
export async function fleetAround(source: Source, states: readonly JobState[]): Promise<Fleet> {
  const jobs = new Map(states.map((state) => [state.job_id, state]));
  const others = new Set(states.flatMap(({ after, leg }) => [...after, leg ?? []].flat()));
  for (const state of await statesOf(
    source,
    [...others].filter((id) => !jobs.has(id)),
  ))
    jobs.set(state.job_id, state);
  return { jobs, agents: await source.agents(), nowMs: Date.now() };
}

export async function wholeFleet(source: Source, group?: string): Promise<Fleet> {
  const states: JobState[] = [];
  for await (const state of source.list({ group })) states.push(state);
  return fleetAround(source, states);
}

export async function summaryFrom(source: Source, period: Period): Promise<Summary> {
  const alerts: Alert[] = [];
  for await (const alert of source.alerts({ sinceMs: period.sinceMs })) alerts.push(alert);
  return summarise(await wholeFleet(source, period.group), alerts, period);
}

export async function explanationFrom(
  source: Source,
  jobId: string,
): Promise<{ state: JobState; told: Explanation }> {
  const state = await source.status(jobId);
  const history = new HistorySummary();
  for await (const entry of source.logs(jobId)) history.add(entry);
  const [task, fleet] = await Promise.all([source.task(jobId), fleetAround(source, [state])]);
  return { state, told: explain(state, history, task.limits, fleet) };
}
