import cliTruncate from 'cli-truncate';
import { SECTION_ORDER, SECTIONS, type Section } from './account.ts';
import { attemptText, statusText, usageText } from './job-text.ts';
import { clock, counted, isScreen, paint, paragraph, span, type Tone } from './layout.ts';
import { stepLines } from './next-steps.ts';
import { oneLine } from './safe-text.ts';
import { REPORT_ORDER, type Row, type Summary, withoutRepeats } from './summary.ts';

const TONES: Record<Section, Tone> = {
  waiting_on_you: 'yellow',
  stopped: 'yellow',
  undelivered: 'yellow',
  failed: 'red',
  still_open: 'cyan',
  landed: 'green',
  finished_late: 'green',
  finished: 'green',
  cancelled: 'dim',
};
const MAX_FINISHED = 50;

/** Such as "2 waiting on you, 31 finished". */
export function tally(
  countOf: (section: Section) => number,
  order: readonly Section[] = SECTION_ORDER,
): string {
  return order
    .filter((section) => countOf(section) > 0)
    .map((section) => `${countOf(section)} ${SECTIONS[section].toLowerCase()}`)
    .join(', ');
}

export function costOf({ usage }: Pick<Row, 'usage'>): string {
  return usage?.cost_usd == null ? '' : `$${usage.cost_usd.toFixed(2)}`;
}

/** Such as "night 3f2a9c1d0e, attempt 2, after a crash". */
export function landingOf({ landed, check, late, ...row }: Row): string {
  const remarks = [!check && 'unchecked', late && 'late', attemptText(row)].filter(Boolean);
  return landed?.commit
    ? [`${landed.branch} ${landed.commit.slice(0, 10)}`, ...remarks].join(', ')
    : '';
}

function doneLines(rows: readonly Row[]): string[] {
  const width = rows.reduce((most, { job_id }) => Math.max(most, job_id.length), 0);
  return rows.map((row) => doneLine(row, width));
}

function doneLine(row: Row, width: number): string {
  const facts = [landingOf(row), costOf(row)].filter(Boolean).join(', ');
  const words = `${facts && `[${facts}] `}${[row.title, row.detail].filter(Boolean).join(': ')}`;
  const mark = row.reason ? `(${row.reason}) ` : '';
  const line = `  ${row.job_id.padEnd(width)}  ${span(row.duration_ms).padStart(5)}  ${oneLine(mark + words)}`;
  return (isScreen() ? cliTruncate(line, process.stdout.columns || 80) : line).trimEnd();
}

function unfinishedLines(row: Row): string[] {
  const { status, reason } = row;
  const about = [statusText({ status, reason }), row.title, row.target, costOf(row)].filter(
    Boolean,
  );
  return [
    `  ${paint('bold', row.job_id)}  ${about.map((text) => oneLine(text ?? '', 60)).join('  ')}`,
    paragraph(row.why, 4),
    ...stepLines(row.next.slice(0, 2), 4),
  ];
}

function sectionLines(section: Section, rows: readonly Row[]): string[] {
  if (rows.length === 0) return [];
  const heading = paint(TONES[section], paint('bold', `${SECTIONS[section]} (${rows.length})`));
  if (section === 'landed') return ['', heading, ...doneLines(rows)];
  if (!section.startsWith('finished'))
    return ['', heading, ...withoutRepeats(rows).flatMap(unfinishedLines)];
  const more = rows.length - MAX_FINISHED;
  const rest = more > 0 ? [`  and ${more} earlier: "jobwire list --status completed"`] : [];
  return ['', heading, ...doneLines(rows.slice(-MAX_FINISHED)), ...rest];
}

export function summaryLines(summary: Summary): string[] {
  const nowMs = Date.parse(summary.until);
  const rows = SECTION_ORDER.flatMap((section) => summary[section]);
  const since = `Since ${clock(summary.since, nowMs)}`;
  const { duration_ms, usage } = summary.spent;
  const metered = counted(rows.filter((row) => row.usage).length, 'job');
  const tokens = usage ? `${usageText(usage)} (reported by ${metered})` : 'no job reported tokens';
  const gaps = summary.gaps.map(({ from, to, duration_ms: gapMs }) =>
    paragraph(
      `The host slept or the mesh was down for ${span(gapMs)}, from ${clock(from, nowMs)} to ${clock(to, nowMs)}. That counted toward no limit.`,
    ),
  );
  if (rows.length === 0) return [`${since}: no jobs.`, ...gaps];
  return [
    paint(
      'bold',
      paragraph(`${since}: ${tally((section) => summary[section].length, REPORT_ORDER)}.`),
    ),
    paragraph(`Spent: ${duration_ms > 0 ? span(duration_ms) : '0s'} of agents' time; ${tokens}.`),
    ...gaps,
    ...REPORT_ORDER.flatMap((section) => sectionLines(section, summary[section])),
  ];
}
