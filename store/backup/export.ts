import { JobwireError } from '../../protocol/errors.ts';
import { refuseUnfinishedImport } from '../import-mark.ts';
import { FORMAT_VERSION } from '../upgrades/steps.ts';
import { type OpenStore, type Snapshot, storeFailure } from './bulk.ts';
import { contentsOf } from './contents.ts';
import {
  EXPORT_VERSION,
  type Header,
  type Item,
  MAX_LINE_LENGTH,
  MAX_LINE_MIB,
  type Summary,
  Tally,
} from './format.ts';

export type Destination = (texts: AsyncIterable<string>, signal: AbortSignal) => Promise<void>;

const AGAIN = 'The export is incomplete. Run it again once the store is well.';

/** In ASCII, which survives a shell that decodes its pipes by a code page, as PowerShell does. */
function lineOf(json: string): string {
  const ascii = json.replace(
    /[\u007f-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  if (ascii.length < MAX_LINE_LENGTH) return `${ascii}\n`;
  const message = `An import would refuse ${ascii.slice(0, 79)}…, which is over ${MAX_LINE_MIB} MiB. Stop the mesh and copy the store's own files.`;
  throw new JobwireError('CONFLICT', message);
}

/** Writes one moment of the store, which may be in use. */
export async function exportStore(
  { store, bulk }: OpenStore,
  write: Destination,
  signal: AbortSignal,
): Promise<Summary> {
  const tally = new Tally();
  const exported_at = new Date().toISOString();
  let snapshot: Snapshot | undefined;

  async function* textsOf(header: Header, items: AsyncIterable<Item[]>): AsyncGenerator<string> {
    yield lineOf(tally.add(header));
    try {
      for await (const page of items) {
        signal.throwIfAborted();
        yield page.map((item) => lineOf(tally.add(item))).join('');
      }
    } catch (error) {
      // Else the destination would take it for a failure of its own.
      throw storeFailure(error, store, AGAIN);
    }
    yield lineOf(JSON.stringify(tally.trailer()));
  }

  try {
    await refuseUnfinishedImport(store);
    snapshot = await bulk.snapshot();
    const { running, identity } = snapshot;
    const versions = { jobwire_export: EXPORT_VERSION, store_format: FORMAT_VERSION };
    const header = { ...versions, exported_at, running, identity };
    await write(textsOf(header, contentsOf(store, snapshot)), signal);
    return { header, counts: tally.counts };
  } catch (error) {
    throw signal.reason ?? storeFailure(error, store, AGAIN);
  } finally {
    await snapshot?.close();
  }
}
