import { type Command, Option } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import type { Alert } from '../../protocol/state.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { duration } from '../flags/durations.ts';
import { print, printJson } from '../terminal/printing.ts';

async function run(flags: ClientFlags & { since: number; group?: string }): Promise<void> {
  const { wholeFleet } = await import('./report/load-fleet.ts');
  const { summarise } = await import('../../views/summary.ts');
  const sinceMs = Math.max(0, Date.now() - flags.since);
  const summary = await withMesh(flags, async (mesh) => {
    const alerts: Alert[] = [];
    for await (const alert of mesh.alerts({ sinceMs })) alerts.push(alert);
    return summarise(await wholeFleet(mesh), alerts, { sinceMs, group: flags.group });
  });
  if (flags.json) printJson(summary);
  else print((await import('../../views/summary-text.ts')).summaryLines(summary).join('\n'));
}

export function addPeriodFlags(command: Command): Command {
  const since = new Option('--since <duration>', 'leave out final jobs that ended before this');
  return command
    .addOption(since.argParser(duration).default(12 * 3_600_000, '12h'))
    .option('--group <name>', 'only this group');
}

export function addReport(program: Command): void {
  addPeriodFlags(
    clientCommand(program, 'report', 'sum up what finished, what did not, and what to do next'),
  ).action(run);
}
