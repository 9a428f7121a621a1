import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { STATUSES, type Status } from '../../protocol/statuses.ts';
import { gistOf, statusText } from '../../views/job-text.ts';
import { oneLine } from '../../views/safe-text.ts';
import { type ClientFlags, choice, clientCommand } from '../flags/common.ts';
import { printJson, printTable, tell } from '../terminal/printing.ts';

interface Flags extends ClientFlags {
  readonly group?: string;
  readonly status?: Status;
}

async function run(flags: Flags): Promise<void> {
  const rows = [['JOB', 'STATUS', 'TARGET', 'GROUP', 'TITLE', 'DETAIL']];
  await withMesh(flags, async (mesh) => {
    for await (const state of mesh.list(flags)) {
      const texts = [state.target, state.group, state.title, gistOf(state)];
      if (flags.json) printJson(state);
      else
        rows.push([
          state.job_id,
          statusText(state),
          ...texts.map((text) => oneLine(text || '-', 50)),
        ]);
    }
  });
  if (rows.length > 1) printTable(rows);
  else if (!flags.json) tell('No jobs.');
}

export function addList(program: Command): void {
  clientCommand(program, 'list', 'list jobs, oldest first')
    .option('--group <name>', 'only this group')
    .addOption(choice('--status <status>', 'only this status', STATUSES))
    .action(run);
}
