import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { collect } from '../../client/team/team.ts';
import { STATUSES, type Status } from '../../protocol/statuses.ts';
import { gistOf, statusText } from '../../views/job-text.ts';
import { oneLine } from '../../views/safe-text.ts';
import { type ClientFlags, choice, clientCommand } from '../flags/common.ts';
import { printRows } from '../terminal/printing.ts';

async function run(flags: ClientFlags & { group?: string; status?: Status }): Promise<void> {
  const short = (text: string | null): string => oneLine(text ?? '', 50);
  const states = await withMesh(flags, (mesh) => collect(mesh.list(flags)));
  printRows(states, flags.json, 'No jobs.', {
    JOB: (state) => state.job_id,
    STATUS: statusText,
    TARGET: (state) => short(state.target),
    GROUP: (state) => short(state.group),
    TITLE: (state) => short(state.title),
    DETAIL: (state) => short(gistOf(state)),
  });
}

export function addList(program: Command): void {
  clientCommand(program, 'list', 'list jobs, oldest first')
    .option('--group <name>', 'only this group')
    .addOption(choice('--status <status>', 'only this status', STATUSES))
    .action(run);
}
