import type { z } from 'zod';
import { isTooDeep, MAX_JSON_DEPTH, MAX_MESSAGE_BYTES, SCHEMA_VERSION } from './basics.ts';
import { badUsage, orUndefined } from './errors.ts';
import type { Rejection } from './state.ts';

export type Checked<Value> =
  { readonly value: Value } | { readonly problem: Omit<Rejection, 'topic'> };

const utf8 = new TextDecoder('utf-8', { fatal: true });

export const TOO_LONG: string = `The message is over the limit of ${MAX_MESSAGE_BYTES} bytes. Put the text in a file and report its path.`;

export function problem(code: Rejection['code'], detail: string): Checked<never> {
  return { problem: { code, detail } };
}

export function validate<Value>(schema: z.ZodType<Value>, value: unknown): Checked<Value> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return { value: parsed.data };
  const [issue] = parsed.error.issues;
  const field = issue?.path.join('.');
  return problem('INVALID_MESSAGE', `${field ? `${field}: ` : ''}${issue?.message}`);
}

/** For a sender, who can be told at once why the mesh would refuse it. */
export function refuseIfBad(checked: Checked<unknown>): void {
  if ('problem' in checked) throw badUsage(checked.problem.detail);
}

/** Reads any incoming payload. A problem never quotes it: rejections are public, prompts are not. */
export function decode<Value>(schema: z.ZodType<Value>, payload: Uint8Array): Checked<Value> {
  if (payload.length > MAX_MESSAGE_BYTES) return problem('TOO_LARGE', TOO_LONG);
  const json: unknown = orUndefined(() => JSON.parse(utf8.decode(payload)));
  if (json === undefined)
    return problem(
      'MALFORMED_JSON',
      'The payload is not valid JSON in UTF-8. A report looks like {"event":"completed"}.',
    );
  if (isTooDeep(json)) {
    return problem('TOO_LARGE', `The JSON nests more than ${MAX_JSON_DEPTH} deep. Flatten it.`);
  }
  const version = (json as { schema_version?: unknown } | null)?.schema_version ?? SCHEMA_VERSION;
  if (version !== SCHEMA_VERSION) {
    return problem(
      'BAD_SCHEMA_VERSION',
      `schema_version must be the number ${SCHEMA_VERSION}, or be left out.`,
    );
  }
  return validate(schema, json);
}
