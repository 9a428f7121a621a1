import { parseJson } from '../protocol/basics.ts';
import type { HistoryEntry } from '../protocol/state.ts';
import type { Store } from './store.ts';

const MAX_CHUNK_ENTRIES = 64;
const FIRST_READ_CHUNKS = 8;

/**
 * Entries of one job that follow each other. They share a row, which goes by the last of them.
 * With a row for each, the mesh takes a quarter fewer reports a second.
 */
export type Chunk = HistoryEntry[];

export function chunksOf(history: readonly HistoryEntry[]): { chunk: Chunk; last: HistoryEntry }[] {
  const chunks: { chunk: Chunk; last: HistoryEntry }[] = [];
  for (const entry of history) {
    const open = chunks.at(-1);
    if (open?.last.job_id === entry.job_id && open.chunk.length < MAX_CHUNK_ENTRIES) {
      open.chunk.push(entry);
      open.last = entry;
    } else {
      chunks.push({ chunk: [entry], last: entry });
    }
  }
  return chunks;
}

/** `limit` entries above `after`, from as few chunks as their lengths so far suggest. */
export async function readEntries(
  { by, after, limit }: { by: 'seq' | 'revision'; after: number; limit: number },
  readChunks: (after: number, count: number) => Promise<Chunk[]>,
): Promise<HistoryEntry[]> {
  const entries: HistoryEntry[] = [];
  for (let count = Math.min(limit, FIRST_READ_CHUNKS); count > 0; ) {
    const from = entries.at(-1)?.[by] ?? after;
    const chunks = await readChunks(from, count);
    const found = chunks.flat().filter((entry) => entry[by] > from);
    entries.push(...found);
    if (chunks.length < count) break;
    // Nothing is found where all of those chunks are damaged.
    count = Math.ceil(((limit - entries.length) * chunks.length) / (found.length || 0.5));
  }
  return entries.slice(0, limit);
}

/** Leaves out the chunks that cannot be read, and tells the registry of each once. */
export class ChunkReader {
  private readonly told = new Set<string>();

  constructor(private readonly store: Pick<Store, 'append'>) {}

  /** `place` is the `seq` of its last entry. */
  read(place: string, json: string, jobId?: string): Chunk {
    const chunk = parseJson<Chunk | HistoryEntry>(json);
    const entries = [chunk ?? []].flat();
    if (entries.length > 0 && entries.every((entry) => entry?.seq)) return entries;
    const id = jobId ? `${place} of job ${jobId}` : place;
    if (!this.told.has(place))
      this.store.append([{ type: 'damaged', kind: 'history', id }]).catch(() => undefined);
    this.told.add(place);
    return [];
  }
}
