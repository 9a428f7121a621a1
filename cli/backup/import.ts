import { JobwireError } from '../../protocol/errors.ts';
import { hasImportMark } from '../../store/import-mark.ts';
import type { Store } from '../../store/store.ts';
import { print, printJson, tell } from '../printing.ts';
import type { StoreAddress } from '../roles/store.ts';
import type { BackupFlags } from './flags.ts';
import { describeCounts, type Header } from './format.ts';
import { Loading } from './loading.ts';
import { ExportReading } from './reading.ts';
import { openSource, type Source } from './source.ts';
import { chosenStore, type OpenStore, openWhole, storeExists, storeFailure } from './stores.ts';

export interface ImportFlags extends BackupFlags {
  readonly move?: boolean;
}

const AGAIN = 'No mesh will start on half an import. Put that right, and run the import again.';
const RESTORED =
  'This is a restore: when the mesh starts, jobs whose prompts were still to be typed become undelivered, as they may have been typed since. "jobwire list --status undelivered" shows them, and "jobwire retry" types one. Tokens revoked since the export work again.';

function inUse({ description }: Store): JobwireError {
  return new JobwireError(
    'STORE_BUSY',
    `A mesh or another import is running on ${description}. Import needs a store that is empty and not in use: choose another with JOBWIRE_HOME, --redis or --prefix.`,
  );
}

/** Tells whether an unfinished import has left something to clear away. */
async function checkVacant({ store, bulk }: OpenStore, address: StoreAddress): Promise<boolean> {
  if (await hasImportMark(store)) return true;
  if (await bulk.isEmpty()) return false;
  const nextStep =
    'path' in address
      ? `Move ${address.path}* aside, or choose another JOBWIRE_HOME.`
      : `Choose another database or --prefix, or delete the keys ${address.namespace}:*.`;
  throw new JobwireError(
    'CONFLICT',
    `Import needs an empty store, and ${store.description} is not empty. ${nextStep}`,
  );
}

function checkMove({ running }: Header, { move }: ImportFlags): void {
  if (!move || !running) return;
  throw new JobwireError(
    'CONFLICT',
    'This export is of a running mesh, which may have typed its prompts since. For --move, stop that mesh and export it again; or leave --move out.',
  );
}

async function load(
  target: OpenStore,
  address: StoreAddress,
  source: Source,
  flags: ImportFlags,
): Promise<void> {
  const { store, bulk } = target;
  const writer = await store.acquire();
  if (!writer) throw inUse(store);
  // Again, now that no mesh can come between the check and the writing.
  if (await checkVacant(target, address)) await bulk.clear();
  const loading = new Loading(target, writer);
  await loading.begin();
  const reading = new ExportReading(source.name, {
    header: (header) => checkMove(header, flags),
    item: (item, length) => loading.add(item, length),
  });
  const { header } = await reading.read(source.again());
  if (!flags.move) {
    const entry = { type: 'restored', exportedAtMs: Date.parse(header.exported_at) } as const;
    await loading.add({ type: 'journal', entry }, 0);
  }
  if (header.identity !== null) await bulk.setIdentity(header.identity);
  await loading.finish();
}

export async function runImport(file: string, flags: ImportFlags): Promise<void> {
  const address = chosenStore(flags);
  const source = await openSource(file);
  let target: OpenStore | undefined;
  try {
    // A refusal must come before a new store is made, and should before a long file is read.
    if (await storeExists(address)) {
      target = await openWhole(address);
      if (await target.bulk.isInUse()) throw inUse(target.store);
      await checkVacant(target, address);
    }
    const checking = new ExportReading(source.name, { header: (found) => checkMove(found, flags) });
    const { header, counts } = await checking.read(source.first());
    target ??= await openWhole(address);
    await load(target, address, source, flags);

    const { description: store, warnings } = target.store;
    const { exported_at } = header;
    const mode = flags.move ? 'move' : 'restore';
    if (flags.json) printJson({ file, store, exported_at, mode, ...counts });
    else print(`Imported ${describeCounts(counts)}, as of ${exported_at}, into ${store}.`);
    for (const line of flags.move ? warnings : [RESTORED, ...warnings]) tell(line);
  } catch (error) {
    throw target ? storeFailure(error, target.store, AGAIN) : error;
  } finally {
    await target?.close();
    await source.close();
  }
}
