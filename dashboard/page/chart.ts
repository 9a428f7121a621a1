import { formatDuration } from '../../protocol/durations.ts';
import type { HistoryEntry } from '../../protocol/state.ts';
import { isOpen } from '../../protocol/statuses.ts';
import type { JobView } from '../payloads.ts';
import { spoken } from './words.tsx';

/** A stretch of time, or a moment if it has no `toMs`. */
export interface Mark {
  readonly fromMs: number;
  readonly toMs?: number;
  readonly tone: string;
  readonly label: string;
}

export interface Chart {
  readonly startMs: number;
  readonly endMs: number;
  readonly lanes: Record<'Status' | 'Reports' | 'Signs of life' | 'Silence' | 'Outcome', Mark[]>;
  /** From the provisional verdict to the result that replaced it. */
  readonly late?: Required<Mark>;
}

/** Room after the last step, in which the status that it led to can be seen. */
const TAIL = 0.16;

const timeOf = ({ at }: { at: string }): number => Date.parse(at);

function moment(entry: { at: string }, tone: string, label: string): Mark {
  return { fromMs: timeOf(entry), tone, label };
}

/**
 * The history has no entry for a sign of life in a pane, so a gap in it proves nothing. Only a
 * window that ended in a verdict is drawn, and the one that is open now.
 */
function idleWindows({ history, state, idle_ms, stall_ms }: JobView, nowMs: number): Mark[] {
  const windows = history.flatMap((entry): Mark[] => {
    const kind = entry.kind === 'verdict' && entry.evidence?.kind;
    if (kind !== 'idle' && kind !== 'stalled') return [];
    const [lengthMs, what] = kind === 'idle' ? [idle_ms, 'silent'] : [stall_ms, 'no progress'];
    const label = `${what} for ${formatDuration(lengthMs)}`;
    return [{ fromMs: timeOf(entry) - lengthMs, toMs: timeOf(entry), tone: 'quiet', label }];
  });
  // A runner tells of its command all the time, and its job's state keeps only the first of that.
  if (state.status !== 'running' || state.finishing || (state.headless && !state.stalled))
    return windows;
  const label = 'since the last sign of life';
  return [...windows, { ...moment(state.evidence, 'quiet', label), toMs: nowMs }];
}

function lateStretch({ history, state }: JobView): Chart['late'] {
  const result = state.late ? history.findLast((entry) => entry.outcome === 'late') : undefined;
  const verdict = history.findLast(
    (entry) => entry.kind === 'verdict' && entry.status === state.revised_from,
  );
  if (!result || !verdict) return undefined;
  const label = `${formatDuration(timeOf(result) - timeOf(verdict))} late`;
  return { fromMs: timeOf(verdict), toMs: timeOf(result), tone: 'late', label };
}

function reportMark(entry: HistoryEntry): Mark {
  const event = entry.report?.event ?? 'report';
  const counted = ['applied', 'late', 'reopened'].includes(entry.outcome ?? '');
  const tone = { completed: 'completed', error: 'error', permission_required: 'blocked' }[
    event as string
  ];
  return moment(
    entry,
    counted ? (tone ?? 'running') : '',
    `${spoken(event)}${counted ? '' : ' (it changed nothing)'}`,
  );
}

export function chartOf(view: JobView, nowMs: number): Chart {
  const { history, state } = view;
  const startMs = timeOf(history[0] ?? { at: state.created_at });
  const lastMs = Math.max(startMs, ...history.map(timeOf), isOpen(state.status) ? nowMs : 0);
  const endMs = lastMs + Math.max(lastMs - startMs, 100) * (isOpen(state.status) ? 0.02 : TAIL);
  const changes = history.filter((entry, at) => entry.status !== history[at - 1]?.status);
  const isVerdict = (entry: HistoryEntry): boolean =>
    ['verdict', 'decision'].includes(entry.kind) ||
    (changes.includes(entry) && !isOpen(entry.status));
  const seen = history.flatMap(({ kind, evidence }) => (kind !== 'verdict' && evidence) || []);
  const lanes = {
    Status: changes.map((entry, at) => {
      const next = changes[at + 1];
      const toMs = next ? timeOf(next) : endMs;
      return { ...moment(entry, entry.status, spoken(entry.status)), toMs };
    }),
    Reports: history.filter((entry) => entry.kind === 'report').map(reportMark),
    'Signs of life': [...seen, state.evidence].map((one) => moment(one, '', '')),
    Silence: idleWindows(view, nowMs),
    Outcome: history
      .filter(isVerdict)
      .map((entry) => moment(entry, entry.status, entry.note ?? spoken(entry.status))),
  };
  return { startMs, endMs, lanes, late: lateStretch(view) };
}
