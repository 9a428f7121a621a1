import type { Command } from 'commander';
import { clientCommand } from '../flags/common.ts';
import { addPeriodFlags } from './report.ts';

export function addTop(program: Command): void {
  addPeriodFlags(clientCommand(program, 'top', 'watch jobs and agents, with what needs you first'))
    .option('--once', 'print one snapshot, as it does in a pipe')
    .action(async (flags) => (await import('./top/watch.ts')).runTop(flags));
}
