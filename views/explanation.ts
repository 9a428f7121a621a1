import { formatDuration } from '../protocol/durations.ts';
import type { Limits } from '../protocol/limits.ts';
import type { JobState } from '../protocol/state.ts';
import { isProvisional, isVerdict } from '../protocol/statuses.ts';
import { accountOf } from './account.ts';
import { agentOf, type Fleet } from './fleet.ts';
import { evidenceText, type HistoryLine, type HistorySummary } from './history.ts';
import { statusText, usageText } from './job-text.ts';
import { clock, counted, paint, paragraph, sentences, span, toneOf } from './layout.ts';
import { type NextStep, stepLines } from './next-steps.ts';
import { oneLine } from './safe-text.ts';

export interface Explanation extends Pick<JobState, 'job_id' | 'status' | 'reason' | 'final'> {
  readonly needs_person: boolean;
  readonly why: string;
  readonly evidence: string;
  /** What can still change the status. */
  readonly outlook: string | null;
  readonly happened: readonly HistoryLine[];
  readonly happened_omitted: number;
  readonly next: readonly NextStep[];
}

/** The history has reports and changes of status, but not each sign of life in a pane. */
function lastSignOf(
  state: JobState,
  { lastSign }: HistorySummary,
  nowMs: number,
): string | undefined {
  const { cause } = state.evidence;
  const kind = cause?.kind === 'idle' && cause.last;
  if (kind)
    return `Before that, the last evidence was ${evidenceText({ ...state.evidence, kind })}.`;
  return (
    lastSign &&
    `The last thing on record before it is ${evidenceText(lastSign)}, at ${clock(lastSign.at, nowMs)}.`
  );
}

function evidenceOf(state: JobState, history: HistorySummary, fleet: Fleet): string {
  const { nowMs } = fleet;
  const { at } = state.evidence;
  const when = `at ${clock(at, nowMs)}, ${span(nowMs - Date.parse(at))} ago`;
  const agent = state.final ? undefined : agentOf(state, fleet);
  return sentences(
    isVerdict(state.status)
      ? sentences(`jobwire gave this verdict ${when}.`, lastSignOf(state, history, nowMs))
      : history.cancelledBy && state.status === 'cancelled' && state.evidence.kind === 'decision'
        ? `It was cancelled by ${history.cancelledBy} ${when}.`
        : `This rests on ${evidenceText(state.evidence)} ${when}.`,
    agent?.status === 'unknown'
      ? 'No bridge can read its pane just now.'
      : agent && `Its agent is ${agent.status} just now.`,
  );
}

function outlookOf(state: JobState, limits: Limits): string | null {
  const window = formatDuration(limits.reconcile_window_ms);
  if (!isVerdict(state.status)) return null;
  if (state.reason === 'not_found' || state.reason === 'not_ready') return 'That is final.';
  if (!isProvisional(state)) return `No result came within ${window}, so that is now final.`;
  const reopens = state.target !== null && state.status !== 'lost' && state.reason !== 'deadline';
  return sentences(
    `This is only a guess: a result within ${window} of the verdict still replaces it.`,
    reopens && 'New progress before its deadline reopens it.',
  );
}

export function explain(
  state: JobState,
  history: HistorySummary,
  limits: Limits,
  fleet: Fleet,
): Explanation {
  const { job_id, status, reason, final } = state;
  const { section, why, next } = accountOf(state, fleet, history.hasUnusedResult);
  return {
    job_id,
    status,
    reason,
    final,
    needs_person: section === 'waiting_on_you',
    why,
    evidence: evidenceOf(state, history, fleet),
    outlook: outlookOf(state, limits),
    happened: history.lines,
    happened_omitted: history.omitted,
    next,
  };
}

export function explanationLines(state: JobState, told: Explanation, nowMs: number): string[] {
  const about = [
    state.target && `in ${state.target}`,
    state.role && `role ${state.role}`,
    state.parent && `a round of loop ${state.parent}`,
    state.attempt > 1 && `attempt ${state.attempt}`,
    usageText(state.usage),
  ];
  const subtitle = [state.title, ...about].filter(Boolean).join(', ');
  const omitted = `(${counted(told.happened_omitted, 'earlier step')}: see "jobwire logs")`;
  const lines = [
    `${paint('bold', state.job_id)} is ${paint(toneOf(state), statusText(state))}`,
    ...(subtitle ? [paint('dim', paragraph(subtitle))] : []),
    '',
    paragraph(told.why),
    '',
    paragraph(sentences(told.evidence, told.outlook)),
    '',
    paint('bold', 'What happened'),
    ...(told.happened_omitted > 0 ? [`  ${omitted}`] : []),
  ];
  let day = new Date(nowMs).toDateString();
  for (const { at, text } of told.happened) {
    const date = new Date(at);
    if (date.toDateString() !== day) lines.push(`  ${paint('dim', date.toDateString())}`);
    day = date.toDateString();
    const said = paragraph(oneLine(text, 600), 12).trimStart();
    lines.push(`  ${date.toTimeString().slice(0, 8)}  ${said}`);
  }
  if (told.next.length > 0) lines.push('', paint('bold', 'Next'), ...stepLines(told.next, 2));
  return lines;
}
