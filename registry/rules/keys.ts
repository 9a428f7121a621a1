import { createHash } from 'node:crypto';
import type { Command } from '../../protocol/commands.ts';
import type { Refusal } from '../../protocol/errors.ts';

/** What a key was used for (J13). */
export interface KeyRecord {
  readonly id: string;
  readonly digest: string;
  /** The job that the command made or decided, whose state is then its answer. */
  readonly jobId: string | null;
  readonly result?: unknown;
  /** The request that was refused. Any other may still use the key. */
  readonly refused?: { readonly requestId: string; readonly refusal: Refusal };
}

function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64url');
}

/** A key is any text, so it is stored under its digest. */
export function keyIdOf(command: Command): string {
  return digestOf(command.key).slice(0, 24);
}

/** The schema has put the fields of the body in one order. */
export function contentOf(command: Command): string {
  return digestOf([command.name, command.body]);
}

export function refuseReuse(known: KeyRecord, command: Command): Refusal | undefined {
  if (known.digest === contentOf(command)) return undefined;
  const job = known.jobId === null ? '' : ` (job ${known.jobId})`;
  const message = `The key "${command.key}" was used for a different request${job}. Repeat that one exactly, or choose a new key.`;
  return { code: 'KEY_CONFLICT', message };
}
