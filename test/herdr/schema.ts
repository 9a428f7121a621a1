import { existsSync, readFileSync } from 'node:fs';
import { Ajv2020 } from 'ajv/dist/2020.js';

const SCHEMA_FILE = new URL('../../../shared/reference/herdr-api.schema.json', import.meta.url);

/** herdr's schema is not part of this project. Without it, no line is checked. */
export const hasSchema = existsSync(SCHEMA_FILE);

export type LineKind =
  'request' | 'success_response' | 'error_response' | 'event' | 'subscription_event';

let ajv: Ajv2020 | undefined;

/**
 * Why a line breaks herdr 0.8.2's schema, or null. No 0.9 line is exempt: the schema leaves error
 * codes (`events_lost`) and further fields (`completion_seq`) open, so it accepts those two
 * without describing them.
 */
export function violationIn(kind: LineKind, line: unknown): string | null {
  if (!hasSchema) return null;
  ajv ??= new Ajv2020({
    strict: false,
    validateFormats: false,
    inlineRefs: false,
    code: { optimize: false },
  }).addSchema(JSON.parse(readFileSync(SCHEMA_FILE, 'utf8')), 'herdr');
  const validate = ajv.getSchema(`herdr#/schemas/${kind}`);
  if (!validate) throw new Error(`herdr's schema has no ${kind}`);
  if (validate(line)) return null;
  return `${kind} ${JSON.stringify(line).slice(0, 300)}: ${ajv.errorsText(validate.errors).slice(0, 300)}`;
}

/** Compiling takes long enough to pass for a frozen herdr, so it is done before listening. */
export function loadSchema() {
  const kinds = ['request', 'success_response', 'error_response', 'event', 'subscription_event'];
  for (const kind of kinds) violationIn(kind as LineKind, {});
}
