import { JobwireError } from '../../protocol/errors.ts';
import type { Snapshot } from '../../store/bulk.ts';
import { refuseUnfinishedImport } from '../../store/import-mark.ts';
import type { Store } from '../../store/store.ts';
import { FORMAT_VERSION } from '../../store/upgrades/steps.ts';
import { oneLine, print, printJson, tell } from '../printing.ts';
import type { StoreAddress } from '../roles/store.ts';
import { contentsOf } from './contents.ts';
import { destinationOf } from './destination.ts';
import type { BackupFlags } from './flags.ts';
import {
  describeCounts,
  EXPORT_VERSION,
  type Header,
  MAX_LINE_LENGTH,
  MAX_LINE_MIB,
  Tally,
} from './format.ts';
import { chosenStore, openWhole, storeExists, storeFailure } from './stores.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];
const AGAIN = 'The export is incomplete. Run it again once the store is well.';

/** In ASCII, which survives a shell that decodes its pipes by a code page, as PowerShell does. */
function lineOf(json: string): string {
  const ascii = json.replace(
    /[\u007f-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  if (ascii.length < MAX_LINE_LENGTH) return `${ascii}\n`;
  throw new JobwireError(
    'CONFLICT',
    `An import would refuse ${oneLine(json, 80)}, which is over ${MAX_LINE_MIB} MiB. Stop the mesh and copy the store's own files.`,
  );
}

async function* textsOf(
  { store, snapshot, header }: { store: Store; snapshot: Snapshot; header: Header },
  tally: Tally,
  signal: AbortSignal,
): AsyncGenerator<string> {
  yield lineOf(tally.add(header));
  try {
    for await (const items of contentsOf(store, snapshot)) {
      signal.throwIfAborted();
      yield items.map((item) => lineOf(tally.add(item))).join('');
    }
  } catch (error) {
    throw storeFailure(error, store, AGAIN);
  }
  yield lineOf(JSON.stringify(tally.trailer()));
}

function noStore(address: StoreAddress): JobwireError {
  const message =
    'path' in address
      ? `There is no store at ${address.path}. Set JOBWIRE_HOME or --redis as for "jobwire up".`
      : `That Redis has no store with the prefix ${address.namespace}. Set --redis and --prefix as for "jobwire up".`;
  return new JobwireError('STORE_UNREACHABLE', message);
}

/** Caught, so that the draft file and Redis's undo log are removed. */
function interruption(): { signal: AbortSignal; release(): void } {
  const interrupted = new AbortController();
  const message = 'The export was interrupted. Run it again.';
  const abort = (): void => interrupted.abort(new JobwireError('INTERRUPTED', message));
  for (const name of SIGNALS) process.once(name, abort);
  const release = (): void => {
    for (const name of SIGNALS) process.off(name, abort);
  };
  return { signal: interrupted.signal, release };
}

export async function runExport(file: string, flags: BackupFlags): Promise<void> {
  const address = chosenStore(flags);
  if (!(await storeExists(address))) throw noStore(address);
  const write = destinationOf(file, 'path' in address ? address.path : undefined);
  const { store, bulk, close } = await openWhole(address);
  const { signal, release } = interruption();
  const tally = new Tally();
  const exported_at = new Date().toISOString();
  let snapshot: Snapshot | undefined;
  try {
    await refuseUnfinishedImport(store);
    snapshot = await bulk.snapshot();
    const { running, identity } = snapshot;
    const versions = { jobwire_export: EXPORT_VERSION, store_format: FORMAT_VERSION };
    const header = { ...versions, exported_at, running, identity };
    await write(textsOf({ store, snapshot, header }, tally, signal), signal);
  } catch (error) {
    throw signal.reason ?? storeFailure(error, store, AGAIN);
  } finally {
    release();
    await snapshot?.close();
    await close();
  }
  const { running } = snapshot;
  const summary = { file, store: store.description, exported_at, running, ...tally.counts };
  const line = `Exported ${describeCounts(tally.counts)} from ${store.description}`;
  if (file !== '-' && flags.json) printJson(summary);
  else if (file !== '-') print(`${line} to ${oneLine(file, 2000)}.`);
  else if (flags.json) process.stderr.write(`${JSON.stringify(summary)}\n`);
  else tell(`${line}.`);
}
