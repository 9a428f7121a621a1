import type { Command } from 'commander';
import { type BackupFlags, backupCommand } from './backup/flags.ts';

const HELP = `
Writes one moment of the store as JSON lines, to the file or else to standard
output. The mesh may be running. The file holds every prompt, so its mode is 0600.
The operator token, profiles, bridges' markers and spools are not in the store.

Examples:
  jobwire export mesh.jsonl
  jobwire export | gzip > mesh.jsonl.gz`;

export function addExport(program: Command): void {
  backupCommand(program, 'export [file]', 'back up all that the store holds')
    .addHelpText('after', HELP)
    .action(async (file: string | undefined, flags: BackupFlags) =>
      (await import('./backup/export.ts')).runExport(file ?? '-', flags),
    );
}
