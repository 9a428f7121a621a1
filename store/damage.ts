import { parseJson } from '../protocol/basics.ts';
import { JobwireError } from '../protocol/errors.ts';
import type { JournalEntry } from '../protocol/journal.ts';
import type { IsSound, RecordKey } from './store.ts';

/** A record as it was found. */
export interface Row extends RecordKey {
  readonly json: string;
  /** Its place among those of its kind, if it has one. */
  readonly rank?: number | null;
}

/** A read has met records that cannot be used. The registry mends them. */
export class DamagedRecords extends JobwireError {
  constructor(
    description: string,
    readonly rows: readonly Row[],
    /** What else the read gave. */
    readonly sound: readonly unknown[] = [],
  ) {
    const names = rows.slice(0, 10).map(({ kind, id }) => `${kind} ${id}`);
    super('STORE_UNSAFE', `In ${description}, the record of ${names.join(', ')} is damaged.`, {
      nextStep: 'Start its registry anew, which sets that record aside.',
    });
  }
}

/** The value of each row, and the rows that have none. */
export function parseRows<Value>(
  rows: readonly Row[],
  isSound: IsSound<Value> = () => true,
): { values: Value[]; damaged: Row[] } {
  const values: Value[] = [];
  const damaged: Row[] = [];
  for (const row of rows) {
    try {
      const value: Value = JSON.parse(row.json);
      if (isSound(value, row.id)) values.push(value);
      else damaged.push(row);
    } catch {
      damaged.push(row);
    }
  }
  return { values, damaged };
}

/** In place of a batch that cannot be read, the registry is told of that. */
export function parseBatch(cursor: string, json: string): JournalEntry[] {
  const entries = parseJson<JournalEntry[]>(json);
  const isSound = Array.isArray(entries) && entries.every((entry) => entry?.type);
  return isSound ? entries : [{ type: 'damaged', kind: 'journal', id: cursor }];
}

export function parseBlob(description: string, jobId: string, name: string, json: string): string {
  const text = parseJson(json);
  if (typeof text === 'string') return text;
  const problem = `In ${description}, the ${name} of job ${jobId} is damaged.`;
  throw new JobwireError('STORE_UNSAFE', problem, { nextStep: 'Restore a backup to get it back.' });
}
