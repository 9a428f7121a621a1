import type { Command } from 'commander';

export interface BackupFlags {
  readonly redis?: string;
  readonly prefix?: string;
  readonly json?: boolean;
}

/** A command that works on a store, and not through a mesh. */
export function backupCommand(program: Command, usage: string, summary: string): Command {
  return program
    .command(usage)
    .description(summary)
    .option('--redis <url>', 'the store (default: JOBWIRE_REDIS, or SQLite under JOBWIRE_HOME)')
    .option('--prefix <prefix>', "Redis's key prefix (default: JOBWIRE_PREFIX, or jobwire)")
    .option('--json', 'print the summary and failures as JSON');
}
