import type { Command } from 'commander';
import { backupCommand } from './backup/flags.ts';
import type { ImportFlags } from './backup/import.ts';

const HELP = `
Reads the file, or else standard input, and checks all of it before it writes.
The store must be empty and not in use. An import that was stopped can be run again.

Without --move, jobs whose prompts were still to be typed become undelivered, as
they may have been typed since the export. "jobwire retry" types one.

Examples:
  jobwire import mesh.jsonl
  jobwire down && jobwire export | jobwire import --move --redis redis://127.0.0.1:6379`;

export function addImport(program: Command): void {
  backupCommand(program, 'import [file]', 'fill an empty store from an export')
    .option('--move', 'the mesh was stopped for the export and has not run since')
    .addHelpText('after', HELP)
    .action(async (file: string | undefined, flags: ImportFlags) =>
      (await import('./backup/import.ts')).runImport(file ?? '-', flags),
    );
}
