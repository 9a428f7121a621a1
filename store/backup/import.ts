import { JobwireError } from '../../protocol/errors.ts';
import { hasImportMark } from '../import-mark.ts';
import type { Store } from '../store.ts';
import type { OpenStore } from './bulk.ts';
import type { Header, Summary } from './format.ts';
import { Loading } from './loading.ts';
import { ExportReading } from './reading.ts';

/** An export that can be read twice: to check it, and only then to load it. */
export interface Source {
  readonly name: string;
  first(): AsyncIterable<Buffer>;
  again(): AsyncIterable<Buffer>;
  close(): Promise<void>;
}

function inUse({ description }: Store): JobwireError {
  const message = `A mesh or another import is running on ${description}. Import needs a store that is empty and not in use: choose another with JOBWIRE_HOME, --redis or --prefix.`;
  return new JobwireError('STORE_BUSY', message);
}

/** An unfinished import counts as empty, because the next one clears it away. */
async function checkEmpty({ store, bulk }: OpenStore): Promise<void> {
  if ((await hasImportMark(store)) || (await bulk.isEmpty())) return;
  const message = `Import needs an empty store, and ${store.description} is not empty. ${bulk.adviceIfNotEmpty}`;
  throw new JobwireError('CONFLICT', message);
}

export async function checkTarget(target: OpenStore): Promise<void> {
  if (await target.bulk.isInUse()) throw inUse(target.store);
  await checkEmpty(target);
}

function checkMove({ running }: Header): void {
  if (!running) return;
  const message =
    'This export is of a running mesh, which may have typed its prompts since. For --move, stop that mesh and export it again; or leave --move out.';
  throw new JobwireError('CONFLICT', message);
}

export function checkExport(source: Source, move: boolean): Promise<Summary> {
  return new ExportReading(source.name, move ? { header: checkMove } : {}).read(source.first());
}

/** Call `checkExport` first. Unless it is a move, the registry is told that it was restored. */
export async function loadExport(target: OpenStore, source: Source, move: boolean): Promise<void> {
  const { store, bulk } = target;
  const writer = await store.acquire();
  if (!writer) throw inUse(store);
  // Again, now that no mesh can come between the check and the writing.
  await checkEmpty(target);
  if (await hasImportMark(store)) await bulk.clear();
  const loading = new Loading(target, writer);
  await loading.begin();
  const reading = new ExportReading(source.name, {
    header: move ? checkMove : undefined,
    item: (item, length) => loading.add(item, length),
  });
  const { header } = await reading.read(source.again());
  if (!move) {
    const entry = { type: 'restored', exportedAtMs: Date.parse(header.exported_at) } as const;
    await loading.add({ type: 'journal', entry }, 0);
  }
  if (header.identity !== null) await bulk.setIdentity(header.identity);
  await loading.finish();
}
