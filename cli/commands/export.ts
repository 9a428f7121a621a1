import type { Command } from 'commander';
import { JobwireError } from '../../protocol/errors.ts';
import { exportStore } from '../../store/backup/export.ts';
import { describeCounts } from '../../store/backup/format.ts';
import { oneLine } from '../../views/safe-text.ts';
import type { StoreAddress } from '../parts/store.ts';
import { print, printJson, tell } from '../terminal/printing.ts';
import { destinationOf } from './backup/destination.ts';
import { type BackupFlags, backupCommand } from './backup/flags.ts';
import { chosenStore, openWhole, storeExists } from './backup/stores.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

function noStore(address: StoreAddress): JobwireError {
  const message =
    'path' in address
      ? `There is no store at ${address.path}. Set JOBWIRE_HOME or --redis as for "jobwire up".`
      : `That Redis has no store with the prefix ${address.namespace}. Set --redis and --prefix as for "jobwire up".`;
  return new JobwireError('STORE_UNREACHABLE', message);
}

/** The signals are caught, so that the draft file and Redis's undo log are removed. */
function interruptibly<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const interrupted = new AbortController();
  const message = 'The export was interrupted. Run it again.';
  const abort = (): void => interrupted.abort(new JobwireError('INTERRUPTED', message));
  for (const name of SIGNALS) process.once(name, abort);
  return work(interrupted.signal).finally(() => {
    for (const name of SIGNALS) process.off(name, abort);
  });
}

export async function runExport(file: string = '-', flags: BackupFlags): Promise<void> {
  const address = chosenStore(flags);
  if (!(await storeExists(address))) throw noStore(address);
  const write = destinationOf(file, 'path' in address ? address.path : undefined);
  const opened = await openWhole(address);
  const exporting = interruptibly((signal) => exportStore(opened, write, signal));
  const { header, counts } = await exporting.finally(opened.close);
  const { exported_at, running } = header;
  const store = opened.store.description;
  const summary = { file, store, exported_at, running, ...counts };
  const line = `Exported ${describeCounts(counts)} from ${store}`;
  if (file !== '-' && flags.json) printJson(summary);
  else if (file !== '-') print(`${line} to ${oneLine(file, 2000)}.`);
  else if (flags.json) process.stderr.write(`${JSON.stringify(summary)}\n`);
  else tell(`${line}.`);
}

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
    .action(runExport);
}
