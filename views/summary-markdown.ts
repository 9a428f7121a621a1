import { SECTIONS, type Section } from './account.ts';
import { usageText } from './job-text.ts';
import { span } from './layout.ts';
import { oneLine } from './safe-text.ts';
import { REPORT_ORDER, type Row, type Summary, withoutRepeats } from './summary.ts';
import { costOf, landingOf, tally } from './summary-text.ts';

/** An agent's words stay words: they make no link or markup, name nobody, and close no issue. */
function plain(text: string | null): string {
  return oneLine(text ?? '', 500)
    .replace(/[\\`*_[\]<>|~&$!]/g, '\\$&')
    .replace(/[@#]|:(?=\/\/)|\bwww(?=\.)/gi, '$&\u200b');
}

function code(text: string): string {
  return text.includes('`') || text.includes('|') ? plain(text) : `\`${oneLine(text, 500)}\``;
}

function table(columns: Record<string, (row: Row) => string>, rows: readonly Row[]): string[] {
  const used = Object.entries(columns).filter(([, cellOf]) =>
    rows.some((row) => cellOf(row) !== ''),
  );
  const cells = [
    used.map(([name]) => name),
    used.map(() => '---'),
    ...rows.map((row) => used.map(([, cellOf]) => cellOf(row))),
  ];
  return cells.map((line) => `| ${line.join(' | ')} |`);
}

function sectionLines(section: Section, rows: readonly Row[]): string[] {
  if (rows.length === 0) return [];
  const isDone = section === 'landed' || section.startsWith('finished');
  const columns = {
    Task: (row: Row): string => plain(row.title),
    Job: (row: Row): string => code(row.job_id),
    Commit: (row: Row): string => plain(landingOf(row)),
    [isDone ? 'Answer' : 'Why']: (row: Row): string => plain(isDone ? row.detail : row.why),
    Next: ({ next: [first] }: Row): string => (first && !isDone ? code(first.command) : ''),
    Time: (row: Row): string => (row.duration_ms > 0 ? span(row.duration_ms) : ''),
    Cost: (row: Row): string => plain(costOf(row)),
  };
  return [
    '',
    `### ${SECTIONS[section]} (${rows.length})`,
    '',
    ...table(columns, withoutRepeats(rows)),
  ];
}

/** Fit to paste into a pull request. */
export function summaryMarkdown(summary: Summary): string[] {
  const counts = tally((section) => summary[section].length, REPORT_ORDER) || 'No jobs';
  const spent = usageText(summary.spent.usage);
  return [
    `**${counts}.**${spent ? ` ${plain(spent)}.` : ''}`,
    ...REPORT_ORDER.flatMap((section) => sectionLines(section, summary[section])),
  ];
}
