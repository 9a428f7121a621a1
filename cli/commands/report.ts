import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { summaryFrom } from '../../views/source.ts';
import { exitStatusOfAll } from '../../views/summary.ts';
import { summaryMarkdown } from '../../views/summary-markdown.ts';
import { summaryLines } from '../../views/summary-text.ts';
import { type ClientFlags, choice, clientCommand } from '../flags/common.ts';
import { durationFlag } from '../flags/durations.ts';
import { printResult } from '../terminal/printing.ts';

interface Flags extends ClientFlags {
  readonly since: number;
  readonly group?: string;
  readonly format: 'text' | 'markdown';
  readonly exitCode?: boolean;
}

async function run(flags: Flags, command: Command): Promise<void> {
  const { group } = flags;
  // An exit status for a group must not leave out a failure just because it is old.
  const isWhole =
    flags.exitCode && group !== undefined && command.getOptionValueSource('since') === 'default';
  const summary = await withMesh(flags, async (mesh) => {
    const [first] = isWhole ? await mesh.groups.jobs(group) : [];
    return summaryFrom(mesh, {
      sinceMs: first ? Date.parse(first.created_at) : Math.max(0, Date.now() - flags.since),
      group,
    });
  });
  printResult(
    summary,
    flags.json,
    (flags.format === 'markdown' ? summaryMarkdown : summaryLines)(summary).join('\n'),
  );
  if (flags.exitCode) process.exitCode = exitStatusOfAll(summary);
}

export function addPeriodFlags(command: Command): Command {
  return command
    .addOption(durationFlag('--since', 'leave out final jobs that ended before this', '12h'))
    .option('--group <name>', 'only this group');
}

export function addReport(program: Command): void {
  addPeriodFlags(
    clientCommand(program, 'report', 'sum up what landed, what did not, and what to do next'),
  )
    .addOption(
      choice('--format <format>', 'markdown is for a pull request', ['text', 'markdown']).default(
        'text',
      ),
    )
    .option('--exit-code', 'exit as "wait" would: 0 only if every job has completed')
    .action(run);
}
