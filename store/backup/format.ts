import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { JournalEntry } from '../../protocol/journal.ts';
import type { HistoryEntry } from '../../protocol/state.ts';
import { type Blob, JOB, type StoredRecord } from '../store.ts';

/** Of the file's own layout. `store_format` is the version of what its lines hold. */
export const EXPORT_VERSION = 1;
export const MAX_LINE_MIB = 64;
export const MAX_LINE_LENGTH: number = MAX_LINE_MIB * 2 ** 20;

export const versionsSchema = z.object({ jobwire_export: z.int(), store_format: z.int().min(1) });
export const headerSchema = versionsSchema.extend({
  exported_at: z.iso.datetime(),
  running: z.boolean(),
  identity: z.string().nullable(),
});
export type Header = z.infer<typeof headerSchema>;

export type Item =
  | { readonly type: 'history'; readonly entry: HistoryEntry }
  | ({ readonly type: 'record' } & StoredRecord)
  | ({ readonly type: 'blob' } & Blob)
  | { readonly type: 'journal'; readonly entry: JournalEntry }
  /** `--keep` deleted this job during the export, after some of its history had been written. */
  | { readonly type: 'purged'; readonly jobId: string };

export interface Counts {
  jobs: number;
  records: number;
  history: number;
  blobs: number;
  journal: number;
}

export type Summary = { readonly header: Header; readonly counts: Counts };

export interface Trailer {
  readonly type: 'end';
  readonly counts: Counts;
  readonly sha256: string;
}

const name = z.string().min(1);

/** Only what the stores rely on. The checksum vouches for the rest. */
export const lineSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('history'),
    entry: z.object({ seq: z.int().positive(), job_id: name, revision: z.int() }),
  }),
  z.object({
    type: z.literal('record'),
    kind: z.string().regex(/^[\w-]+$/),
    id: name,
    live: z.boolean(),
    index: z.object({ rank: z.number(), tag: z.string().nullable() }).optional(),
    endedAtMs: z.number().optional(),
    value: z.unknown().nonoptional(),
  }),
  z.object({ type: z.literal('blob'), jobId: name, name, text: z.string() }),
  z.object({ type: z.literal('journal'), entry: z.object({ type: name }) }),
  z.object({ type: z.literal('purged'), jobId: name }),
  z.object({ type: z.literal('end'), sha256: z.string() }),
]);

/** Counts and hashes the lines as compact JSON, so that how a file was saved makes no difference. */
export class Tally {
  readonly counts: Counts = { jobs: 0, records: 0, history: 0, blobs: 0, journal: 0 };
  private readonly hash = createHash('sha256');

  /** Gives the JSON that it hashed. */
  add(line: Header | Item): string {
    const json = JSON.stringify(line);
    this.hash.update(`${json}\n`);
    if (!('type' in line)) return json;
    if (line.type === 'record') this.counts.records++;
    if (line.type === 'record' && line.kind === JOB) this.counts.jobs++;
    if (line.type === 'blob') this.counts.blobs++;
    if (line.type === 'history' || line.type === 'journal') this.counts[line.type]++;
    return json;
  }

  trailer(): Trailer {
    return { type: 'end', counts: this.counts, sha256: this.hash.digest('hex') };
  }
}

export function describeCounts({ jobs, records, history, blobs, journal }: Counts): string {
  const rest = `${records} records, ${history} of history, ${blobs} texts, ${journal} in the journal`;
  return `${jobs} ${jobs === 1 ? 'job' : 'jobs'} (${rest})`;
}
