import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import type { HistoryEntry } from '../../protocol/state.ts';
import { statusText } from '../../views/job-text.ts';
import { harmless, oneLine } from '../../views/safe-text.ts';
import { type ClientFlags, clientCommand, wholeNumber } from '../flags/common.ts';
import { print, printResult } from '../terminal/printing.ts';

interface Flags extends ClientFlags {
  readonly follow?: boolean;
  readonly after?: number;
  readonly screens?: boolean;
}

function lineOf(entry: HistoryEntry): string {
  const { report, outcome, note, evidence } = entry;
  const what = [report?.event ?? entry.kind, outcome && outcome !== 'applied' && `(${outcome})`];
  const text = report ? (report.detail ?? report.result) : (note ?? evidence?.detail);
  const head = `${String(entry.revision).padStart(3)}  ${entry.at}  ${what.filter(Boolean).join(' ').padEnd(20)}`;
  return `${head}  ${statusText(entry).padEnd(16)}  ${oneLine(text ?? '', 400)}`.trimEnd();
}

function run(id: string, flags: Flags): Promise<void> {
  return withMesh(flags, async (mesh) => {
    for await (const entry of mesh.logs(id, flags)) {
      printResult(entry, flags.json, lineOf(entry));
      if (!flags.json && flags.screens && entry.screen)
        print(harmless(entry.screen).replace(/^/gm, '     | '));
    }
  });
}

export function addLogs(program: Command): void {
  clientCommand(program, 'logs <id>', "show a job's history: each report and what was made of it")
    .option('--follow', 'go on until the job is final')
    .option('--after <revision>', 'only what came after this revision', wholeNumber)
    .option('--screens', 'also show what the pane showed at each verdict')
    .action(run);
}
