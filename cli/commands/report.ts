import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { collect } from '../../client/team/team.ts';
import { summarise } from '../../views/summary.ts';
import { summaryLines } from '../../views/summary-text.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { durationFlag } from '../flags/durations.ts';
import { printResult } from '../terminal/printing.ts';
import { wholeFleet } from './report/load-fleet.ts';

async function run(flags: ClientFlags & { since: number; group?: string }): Promise<void> {
  const sinceMs = Math.max(0, Date.now() - flags.since);
  const summary = await withMesh(flags, async (mesh) => {
    const alerts = await collect(mesh.alerts({ sinceMs }));
    return summarise(await wholeFleet(mesh), alerts, { sinceMs, group: flags.group });
  });
  printResult(summary, flags.json, summaryLines(summary).join('\n'));
}

export function addPeriodFlags(command: Command): Command {
  return command
    .addOption(durationFlag('--since', 'leave out final jobs that ended before this', '12h'))
    .option('--group <name>', 'only this group');
}

export function addReport(program: Command): void {
  addPeriodFlags(
    clientCommand(program, 'report', 'sum up what finished, what did not, and what to do next'),
  ).action(run);
}
