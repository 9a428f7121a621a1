import { isResultEvent } from '../protocol/basics.ts';
import { wordsOf } from '../protocol/causes.ts';
import type { Evidence, HistoryEntry } from '../protocol/state.ts';
import { isOpen } from '../protocol/statuses.ts';
import { statusText } from './job-text.ts';
import { quoted, sentences, span } from './layout.ts';

export interface HistoryLine {
  readonly at: string;
  readonly text: string;
}

const MAX_LINES = 20;
/** Causes whose sentence says all that happened. */
const OWN_WORDS = ['launched', 'prepared', 'saved', 'check_passed', 'check_failed', 'landed'];

const EVIDENCE: Partial<Record<string, string>> = {
  submitted: 'its submission',
  report: 'a report',
  spooled_report: 'a report collected from its spool',
  hook: "a report from its agent's hook",
  working: "herdr's word that the agent was working",
  busy_marker: 'a busy marker on its screen',
  output: 'new output in its pane',
  screen_moved: 'its screen moving on after the prompt',
  runner: 'word from its runner',
  typed: 'the typing of its prompt',
  retry: 'its retry',
  saved: 'the saving of its work',
  check: 'its check',
  landed: 'its commit on the branch',
  check_failed: 'its check',
  conflict: 'a merge of its work',
  no_changes: 'a comparison of its work with the branch',
  denied: "a person's decision",
  restart: 'the end of its last attempt',
  cannot_run: 'the failure to start its agent',
  dialog: 'a dialog on its screen',
  usage_limit: 'a usage-limit notice on its screen',
  decision: "a person's decision",
  review: 'the outcome of its latest round',
  predecessor: 'the outcome of the job that it was to follow',
  stalled: 'its stall limit running out',
};

export function evidenceText({ kind }: Evidence): string {
  return EVIDENCE[kind] ?? `the bridge's sight of ${kind.replaceAll('_', ' ')}`;
}

function refusalOf(entry: HistoryEntry, before: HistoryEntry): string {
  if (entry.note) return entry.note;
  if ((entry.report?.attempt ?? 1) > entry.attempt)
    return 'It names an attempt that had not begun.';
  if (before.final) return `The job was already ${before.status}, and that is final.`;
  return 'After the deadline only a result counts.';
}

function reportText(entry: HistoryEntry, before: HistoryEntry, closedAt: string): string | null {
  const { report, outcome } = entry;
  if (!report) return null;
  const words = report.detail ?? report.result;
  const what = `Its report "${report.event}"${words ? ` (${quoted(words)})` : ''}`;
  const after = `${span(Date.parse(entry.at) - Date.parse(closedAt))} after the verdict`;
  if (outcome === 'late') {
    const withdrawn = entry.attempt < before.attempt ? ' The retry was withdrawn.' : '';
    return `${what} came ${after}, and replaced it.${withdrawn}`;
  }
  if (outcome === 'reopened') return `${what} came ${after}, and reopened the job.`;
  if (outcome === 'refused') return `${what} was refused. ${refusalOf(entry, before)}`;
  if (entry.cause?.kind === 'not_delivered') return `${what} changed nothing. ${entry.note}`;
  if (outcome === 'superseded')
    return `${what} was set aside: it is for attempt ${report.attempt ?? 1}, which was retried.`;
  if (report.hook === 'turn_failed')
    return sentences("Its agent's turn failed.", words && quoted(words));
  if (report.ask) return `It asked for approval${words ? `: ${quoted(words)}` : ''}.`;
  return null;
}

function textOf(entry: HistoryEntry, before: HistoryEntry, closedAt: string): string | null {
  const { kind, status, reason, note, evidence } = entry;
  const reported = reportText(entry, before, closedAt);
  if (reported) return reported;
  if (entry.attempt > before.attempt)
    return sentences(
      `Attempt ${entry.attempt} began.`,
      kind === 'verdict' ? note : `Decided: ${note}`,
    );
  if (OWN_WORDS.includes(entry.cause?.kind ?? '')) return note ?? null;
  if (entry.outcome === 'applied' && entry.report?.event === 'completed' && isOpen(status))
    return 'Its agent said that it was done.';
  if (kind === 'decision') return `Decided: ${note}`;
  const moved = status !== before.status || (status !== 'pending' && reason !== before.reason);
  if (!moved && kind === 'verdict') return note ?? sentences('Stalled.', evidence?.detail);
  if (!moved) return deliveryText(entry);
  if (kind === 'report' && entry.final) return `It reported ${status}.`;
  if (!isOpen(status)) return `It was declared ${statusText({ status, reason })}.`;
  if (!isOpen(before.status)) return 'It showed life again, and was reopened.';
  if (status === 'blocked') return `It was blocked by ${reason}.`;
  if (before.status === 'blocked')
    return sentences(note && `${note}.`, 'It was no longer blocked.');
  if (status === 'pending') return 'Its prompt had not been typed after all, so it waited again.';
  return entry.cause?.kind === 'round' ? wordsOf(entry.cause) : 'It started.';
}

function deliveryText({ cause, note }: HistoryEntry): string | null {
  if (cause?.kind === 'round') return wordsOf(cause);
  if (cause?.kind === 'given') return `Its pool had it ${note}.`;
  const isReminder = cause?.kind === 'typing' && ['nudge', 'continue'].includes(cause.input);
  return isReminder ? `Typing of a ${note}.` : null;
}

/** What an explanation keeps of a history, however long that is. */
export class HistorySummary {
  readonly lines: HistoryLine[] = [];
  omitted = 0;
  /** What the job rested on before its latest verdict. */
  lastSign: Evidence | undefined;
  /** A result that changed nothing, and that only the history has. */
  hasUnusedResult = false;
  cancelledBy: string | undefined;
  private before: HistoryEntry | undefined;
  private closedAt: string | undefined;

  add(entry: HistoryEntry): void {
    const before = this.before;
    const text = before
      ? textOf(entry, before, this.closedAt ?? entry.at)
      : entry.kind === 'submitted'
        ? 'It was submitted.'
        : `Its report "${entry.report?.event}" created it.`;
    if (text) this.lines.push({ at: entry.at, text });
    if (this.lines.length > MAX_LINES) this.omitted += this.lines.splice(0, 1).length;
    if (!isOpen(entry.status) && (!before || isOpen(before.status))) this.closedAt = entry.at;
    if (isOpen(entry.status) && entry.kind !== 'verdict')
      this.lastSign = entry.evidence ?? this.lastSign;
    const unused = entry.outcome === 'refused' || entry.outcome === 'superseded';
    if (unused && isResultEvent(entry.report?.event)) this.hasUnusedResult = true;
    if (entry.cause?.kind === 'decided' && entry.cause.command === 'cancel')
      this.cancelledBy = entry.cause.by;
    this.before = entry;
  }
}
