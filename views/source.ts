import type { Inspection } from '../protocol/bridge.ts';
import { hasCode } from '../protocol/errors.ts';
import type { Limits } from '../protocol/limits.ts';
import type { BridgeInfo } from '../protocol/queries.ts';
import type { Alert, HistoryEntry, JobState } from '../protocol/state.ts';
import type { AgentInfo } from '../protocol/team.ts';
import { type Explanation, explain } from './explanation.ts';
import { type Fleet, ownerOf, type Surroundings } from './fleet.ts';
import { HistorySummary } from './history.ts';
import { questionOf } from './question.ts';
import { type Period, type Summary, summarise } from './summary.ts';

const SCREEN_MS = 2000;

interface Task {
  readonly prompt?: string | null;
  readonly limits: Limits;
}

/** What the views need to ask a mesh. */
export interface Source {
  status(jobId: string): Promise<JobState>;
  list(options: { group?: string }): AsyncIterable<JobState>;
  agents(): Promise<AgentInfo[]>;
  bridges(): Promise<BridgeInfo[]>;
  inspect(
    target: string,
    options: { signal: AbortSignal },
  ): Promise<Pick<Inspection, 'condition' | 'screen'>>;
  alerts(options: { sinceMs: number }): AsyncIterable<Alert>;
  logs(jobId: string): AsyncIterable<HistoryEntry>;
  task(jobId: string): Promise<Task>;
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

/** A screen is for operators alone, so for others, and without its bridge, a dialog goes unquoted. */
export async function surroundingsFrom(source: Source): Promise<Surroundings> {
  const [agents, bridges] = await Promise.all([source.agents(), source.bridges()]);
  const questions = new Map<string, string>();
  const ask = async ({ agent_id, target }: AgentInfo): Promise<void> => {
    const seen = await source
      .inspect(target ?? '', { signal: AbortSignal.timeout(SCREEN_MS) })
      .catch(() => undefined);
    if (seen?.condition === 'dialog' && seen.screen)
      questions.set(agent_id, questionOf(seen.screen));
  };
  await Promise.all(agents.filter(({ evidence }) => evidence === 'dialog').map(ask));
  return { agents, bridges, questions };
}

/** Only as much of the fleet as the account of these jobs needs. */
export async function fleetAround(source: Source, states: readonly JobState[]): Promise<Fleet> {
  const jobs = new Map(states.map((state) => [state.job_id, state]));
  const fleet = { ...(await surroundingsFrom(source)), jobs, nowMs: Date.now() };
  const others = new Set(
    states.flatMap((state) =>
      [
        ...state.after,
        state.leg ?? [],
        state.parent ?? [],
        (!state.final && ownerOf(state, fleet)) || [],
      ].flat(),
    ),
  );
  for (const state of await statesOf(
    source,
    [...others].filter((id) => !jobs.has(id)),
  ))
    jobs.set(state.job_id, state);
  return fleet;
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

/** `onEntry` is shown the history as it is read. The rest is what the explanation rests on. */
export async function explanationFrom(
  source: Source,
  jobId: string,
  onEntry?: (entry: HistoryEntry) => void,
): Promise<{ told: Explanation; state: JobState; task: Task; fleet: Fleet }> {
  const state = await source.status(jobId);
  const history = new HistorySummary();
  for await (const entry of source.logs(jobId)) {
    history.add(entry);
    onEntry?.(entry);
  }
  const [task, fleet] = await Promise.all([source.task(jobId), fleetAround(source, [state])]);
  return { told: explain(state, history, task.limits, fleet), state, task, fleet };
}
