// Agents add, drop and retype fields between releases. One odd field must not cost the whole
// event, as it would under a schema, so each is read by itself and defaults to empty.
import { parseJson } from '../../../protocol/basics.ts';
import { clip } from './capped-text.ts';
import { MAX_DETAIL_BYTES } from './limits.ts';

export type Fields = Readonly<Record<string, unknown>>;

export function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : {};
}

export function listOf(value: unknown): Fields[] {
  return Array.isArray(value) ? value.map(fieldsOf) : [];
}

export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

/** Text that will be kept for a while, such as an id or an error, and so needs a bound. */
export function labelOf(value: unknown): string {
  return clip(textOf(value), MAX_DETAIL_BYTES);
}

/** Bounded, so that no sum of counts is infinite, which JSON cannot carry. */
export function countOf(value: unknown): number {
  return typeof value === 'number' && value > 0 && value <= Number.MAX_SAFE_INTEGER ? value : 0;
}

/** The JSON object in `text`, or `null` if it holds anything else. */
export function parseFields(text: string): Fields | null {
  const trimmed = text.trim();
  return (trimmed.startsWith('{') && parseJson<Fields>(trimmed)) || null;
}

/** What a tool call acts on: its command, file or address, else the names of its arguments. */
export function subjectOf(toolInput: unknown): string {
  const input = fieldsOf(toolInput);
  const subject = input.command ?? input.file_path ?? input.filePath ?? input.path ?? input.url;
  return labelOf(subject) || labelOf(Object.keys(input).join(', '));
}
