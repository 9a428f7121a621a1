import type { Alert, JobState } from '../protocol/state.ts';
import { exitStatusOf } from '../protocol/statuses.ts';
import { sumUsage, type Usage } from '../protocol/usage.ts';
import { accountOf, SECTION_ORDER, type Section } from './account.ts';
import { type Fleet, isCurrent, legOf } from './fleet.ts';
import type { NextStep } from './next-steps.ts';

export interface Row
  extends Pick<
    JobState,
    | 'job_id'
    | 'title'
    | 'target'
    | 'status'
    | 'reason'
    | 'final'
    | 'detail'
    | 'usage'
    | 'attempt'
    | 'cause'
    | 'late'
    | 'check'
    | 'landed'
  > {
  readonly why: string;
  readonly duration_ms: number;
  readonly next: readonly NextStep[];
}

export interface Gap {
  readonly from: string;
  readonly to: string;
  readonly duration_ms: number;
}

export interface Summary extends Record<Section, Row[]> {
  readonly since: string;
  readonly until: string;
  readonly gaps: readonly Gap[];
  readonly spent: { readonly duration_ms: number; readonly usage: Usage | null };
}

function gapOf({ at, duration_ms = 0 }: Alert): Gap {
  return { from: new Date(Date.parse(at) - duration_ms).toISOString(), to: at, duration_ms };
}

/** How long the latest attempt ran within the period, less the gaps. */
function durationOf(state: JobState, gaps: readonly Gap[], sinceMs: number, nowMs: number): number {
  if (state.started_at === null) return 0;
  const fromMs = Math.max(sinceMs, Date.parse(state.started_at));
  const toMs = state.ended_at === null ? nowMs : Date.parse(state.ended_at);
  const overlapMs = ({ from, to }: Gap): number =>
    Math.max(0, Math.min(toMs, Date.parse(to)) - Math.max(fromMs, Date.parse(from)));
  return Math.max(
    0,
    gaps.reduce((leftMs, gap) => leftMs - overlapMs(gap), toMs - fromMs),
  );
}

/** The morning's order: what there is to show for the night, and then what there is to do. */
export const REPORT_ORDER: readonly Section[] = [
  'landed',
  ...SECTION_ORDER.filter((section) => section !== 'landed'),
];

/** 0 if every job has completed, else the status with which `wait` would exit for the first that has not. */
export function exitStatusOfAll(summary: Summary): number {
  return (
    SECTION_ORDER.flatMap((section) => summary[section])
      .map(({ status }) => exitStatusOf(status))
      .find((code) => code !== 0) ?? 0
  );
}

/** The jobs that a halted group keeps waiting all have one cause and one cure, so the first stands for them. */
export function withoutRepeats(rows: readonly Row[]): Row[] {
  const halted = new Map<string | null, number>();
  for (const { reason, detail } of rows)
    if (reason === 'halted') halted.set(detail, (halted.get(detail) ?? 0) + 1);
  return rows.flatMap((row) => {
    const count = row.reason === 'halted' ? halted.get(row.detail) : 1;
    if (row.reason === 'halted') halted.delete(row.detail);
    return count
      ? { ...row, why: count > 1 ? `${row.why} ${count - 1} more wait with it.` : row.why }
      : [];
  });
}

export interface Period {
  readonly sinceMs: number;
  readonly group?: string;
}

export function summarise(fleet: Fleet, alerts: readonly Alert[], period: Period): Summary {
  const { nowMs } = fleet;
  const { sinceMs, group } = period;
  const gaps = alerts.filter(({ kind }) => kind === 'gap').map(gapOf);
  const unused = new Set(
    alerts.flatMap(({ kind, job_id }) =>
      kind === 'refused' || kind === 'superseded' ? job_id : [],
    ),
  );
  const sections = Object.fromEntries(SECTION_ORDER.map((name) => [name, [] as Row[]])) as Record<
    Section,
    Row[]
  >;
  const spent = { duration_ms: 0, usage: null as Usage | null };
  for (const state of fleet.jobs.values()) {
    if (group !== undefined && state.group !== group) continue;
    const { job_id, title, target, status, reason, final, detail, usage } = state;
    if (!isCurrent(state, sinceMs) && !unused.has(job_id)) continue;
    const duration_ms = durationOf(state, gaps, sinceMs, nowMs);
    const { section, why, next } = accountOf(state, fleet, unused.has(job_id));
    const { attempt, cause, late, check, landed } = state;
    const row = {
      job_id,
      title,
      target,
      status,
      reason,
      final,
      detail,
      usage,
      attempt,
      cause,
      late,
      check,
      landed,
    };
    sections[section].push({ ...row, why, duration_ms, next });
    // A loop's time is that of its legs, which are counted themselves.
    if (legOf(state, fleet)) continue;
    spent.duration_ms += duration_ms;
    spent.usage = sumUsage([spent.usage, usage]);
  }
  const [since, until] = [new Date(sinceMs).toISOString(), new Date(nowMs).toISOString()];
  return { since, until, ...sections, gaps, spent };
}
