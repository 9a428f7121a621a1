import type { Command } from 'commander';
import { type OpenStore, storeFailure } from '../../store/backup/bulk.ts';
import { describeCounts } from '../../store/backup/format.ts';
import { checkExport, checkTarget, loadExport } from '../../store/backup/import.ts';
import { print, printJson, tell } from '../terminal/printing.ts';
import type { BackupFlags } from './backup/flags.ts';
import { backupCommand } from './backup/flags.ts';
import { openSource } from './backup/source.ts';
import { chosenStore, openWhole, storeExists } from './backup/stores.ts';

export interface ImportFlags extends BackupFlags {
  readonly move?: boolean;
}

const AGAIN = 'No mesh will start on half an import. Put that right, and run the import again.';
const RESTORED =
  'This is a restore: when the mesh starts, jobs whose prompts were still to be typed become undelivered, as they may have been typed since. "jobwire list --status undelivered" shows them, and "jobwire retry" types one. Tokens revoked since the export work again.';

export async function runImport(file: string = '-', flags: ImportFlags): Promise<void> {
  const { move = false } = flags;
  const address = chosenStore(flags);
  const source = await openSource(file);
  let target: OpenStore | undefined;
  try {
    // A refusal must come before a new store is made, and should before a long file is read.
    if (await storeExists(address)) target = await openWhole(address);
    if (target) await checkTarget(target);
    const { header, counts } = await checkExport(source, move);
    target ??= await openWhole(address);
    await loadExport(target, source, move);

    const { description: store, warnings } = target.store;
    const { exported_at } = header;
    const mode = move ? 'move' : 'restore';
    if (flags.json) printJson({ file, store, exported_at, mode, ...counts });
    else print(`Imported ${describeCounts(counts)}, as of ${exported_at}, into ${store}.`);
    if (!move) tell(RESTORED);
    for (const { message } of warnings) tell(message);
  } catch (error) {
    throw target ? storeFailure(error, target.store, AGAIN) : error;
  } finally {
    await target?.close();
    await source.close();
  }
}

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
    .action(runImport);
}
