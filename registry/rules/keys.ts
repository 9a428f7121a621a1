import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type Command, type CommandName, commandSchemas } from '../../protocol/commands.ts';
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

/** Stored digests count these defaults in. Add nothing here: it would change those digests. */
const COUNTED_DEFAULTS = new Set(
  'limits nudge fresh complete_on after reserve max_rounds retries accept_partial interrupt ttl_ms takeover_stale'.split(
    ' ',
  ),
);

/** A field that a later release adds with a default must not change the digest of an old command. */
export function withoutDefaults(schema: z.core.$ZodType, value: unknown): unknown {
  if (typeof value !== 'object' || !value) return value;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault)
    return withoutDefaults(schema.unwrap(), value);
  if (!(schema instanceof z.ZodObject)) return value;
  const fields = Object.entries(value).flatMap(([name, inner]) => {
    const field = schema.shape[name];
    const isLeftOut =
      !COUNTED_DEFAULTS.has(name) &&
      field instanceof z.ZodDefault &&
      isDeepStrictEqual(inner, field.def.defaultValue);
    return isLeftOut ? [] : [[name, withoutDefaults(field, inner)]];
  });
  return Object.fromEntries(fields);
}

function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64url');
}

/** A key is any text, so it is stored under its digest. */
export function keyIdOf(command: Command): string {
  return digestOf(command.key).slice(0, 24);
}

/** The schema has put the fields of the body in one order. */
export function digestOfCommand(name: CommandName, body: object): string {
  return digestOf([name, withoutDefaults(commandSchemas[name], body)]);
}

export function refuseReuse(known: KeyRecord, { name, body, key }: Command): Refusal | undefined {
  if (known.digest === digestOfCommand(name, body)) return undefined;
  const job = known.jobId === null ? '' : ` (job ${known.jobId})`;
  const message = `The key "${key}" was used for a different request${job}. Repeat that one exactly, or choose a new key.`;
  return { code: 'KEY_CONFLICT', message };
}
