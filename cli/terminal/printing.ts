import type { JobwireError } from '../../protocol/errors.ts';
import type { JobState } from '../../protocol/state.ts';
import { stateLine } from '../../views/job-text.ts';
import { harmless, oneLine } from '../../views/safe-text.ts';

export function print(line: string): void {
  process.stdout.write(`${line}\n`);
}

/** JSON leaves the C1 controls raw, and some terminals act on them. */
export function printJson(value: unknown): void {
  const escaped = (raw: string): string => `\\u00${raw.charCodeAt(0).toString(16)}`;
  print(JSON.stringify(value).replace(/[\u007f-\u009f]/g, escaped));
}

/** A command's result: as JSON with `--json`, and else as this line. */
export function printResult(value: unknown, json: boolean | undefined, line: string): void {
  if (json) printJson(value);
  else print(line);
}

export function printState(state: JobState, json: boolean | undefined): void {
  printResult(state, json, stateLine(state));
}

export function tell(line: string): void {
  process.stderr.write(`jobwire: ${oneLine(line, 2000)}\n`);
}

/** For a refusal that the command carries on past. It still fails in the end. */
export function tellRefusal({ message, exitStatus }: JobwireError): void {
  tell(message);
  process.exitCode = exitStatus;
}

/** Quotes what an agent showed, without its empty rows. */
export function tellScreen(screen: string | undefined): void {
  const rows = harmless(screen ?? '')
    .split('\n')
    .filter((row) => row.trim() !== '');
  for (const row of rows) process.stderr.write(`  | ${row}\n`);
}

export function printTable(rows: readonly (readonly string[])[]): void {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  }
  const padded = rows.map((row) => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)));
  for (const row of padded) print(row.join('  ').trimEnd());
}

/** A list as every command prints one: an object a line with `--json`, else a table. */
export function printRows<Row>(
  rows: readonly Row[],
  json: boolean | undefined,
  none: string,
  columns: Record<string, (row: Row) => string | null | undefined>,
): void {
  if (json) {
    for (const row of rows) printJson(row);
  } else if (rows.length === 0) {
    tell(none);
  } else {
    const cellsOf = (row: Row): string[] =>
      Object.values(columns).map((cell) => oneLine(cell(row) || '-', 2000));
    printTable([Object.keys(columns), ...rows.map(cellsOf)]);
  }
}
