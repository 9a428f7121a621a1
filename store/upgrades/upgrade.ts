import { JobwireError, messageOf } from '../../protocol/errors.ts';
import { IMPORT_MARK } from '../import-mark.ts';
import { IDENTITY, type RecordKey } from '../store.ts';

/**
 * Gives a record's value in the next format. It gets every record, and returns the values that it
 * has no business with. It must be pure: it may run many times, and in several processes at once.
 * A record keeps its kind, id and indexes. History, texts and the journal stay as they are.
 */
export type Step = (record: RecordKey & { readonly value: unknown }) => unknown;

export interface Upgrade {
  /** Names the store or the export in messages. */
  readonly description: string;
  readonly from: number;
  /** All of them, from format 1 on. */
  readonly steps: readonly Step[];
}

export function formatAfter(steps: readonly Step[]): number {
  return steps.length + 1;
}

/** Refuses a format that is too new. */
export function needsUpgrade({ description, from, steps }: Upgrade): boolean {
  const newest = formatAfter(steps);
  if (from <= newest) return from < newest;
  const problem = `${description} has format version ${from}, and this jobwire reads up to ${newest}.`;
  const nextStep = 'Upgrade jobwire; the data was not touched.';
  throw new JobwireError('STORE_TOO_NEW', problem, { nextStep });
}

/** Each step gets parsed JSON, so that several in one go give what they would one at a time. */
export function upgradeJson(upgrade: Upgrade, { kind, id }: RecordKey, json: string): string {
  if (kind === IDENTITY.kind || kind === IMPORT_MARK.kind) return json;
  try {
    return upgrade.steps.slice(upgrade.from - 1).reduce((old, step) => {
      const value = step({ kind, id, value: JSON.parse(old) });
      if (value === undefined) throw new Error('a step gave no value');
      return JSON.stringify(value);
    }, json);
  } catch (cause) {
    const message = `Cannot upgrade ${upgrade.description} from format ${upgrade.from}, because of the ${kind} record ${JSON.stringify(id)} (${messageOf(cause)}). The data was not touched. Go on with the jobwire that wrote it, and report this.`;
    throw new JobwireError('STORE_UNSAFE', message, { cause });
  }
}

export function olderIsRunning({ description, from, steps }: Upgrade): JobwireError {
  const message = `Cannot upgrade ${description} from format ${from} to ${formatAfter(steps)} while an older jobwire or another program is using it. Stop that, and run this again.`;
  return new JobwireError('STORE_BUSY', message);
}
