import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { parseFields, textOf } from '../headless/decoders/fields.ts';

// What the agents write in their transcripts and do not tell their hooks.

/** Only the latest job's records matter, and a night's transcript is long. */
const TAIL_BYTES = 16 * 1024 * 1024;
/** How Claude Code, Codex and Gemini CLI begin the record of a stop that a hook refused. */
const REFUSAL = /[^\\]"(Stop hook feedback:|<hook_prompt |Agent execution blocked)/;

type Around = Record<'before' | 'after', string[]>;

/** Empty unless it is a file that can be read at once. */
export function tailOf(path: string): string {
  let fd: number | undefined;
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const { size } = fstatSync(fd);
    const tail = Buffer.alloc(Math.min(size, TAIL_BYTES));
    return tail.toString('utf8', 0, readSync(fd, tail, 0, tail.length, size - tail.length));
  } catch {
    return '';
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

/** The records that pass `test`, and were written after `atMs` or not. */
export function recordsAround(text: string, atMs: number, test: (line: string) => boolean): Around {
  const around: Around = { before: [], after: [] };
  for (const line of text.split('\n').filter(test)) {
    const writtenAtMs = Date.parse(textOf(parseFields(line)?.timestamp));
    if (writtenAtMs) around[writtenAtMs > atMs ? 'after' : 'before'].push(line);
  }
  return around;
}

/** Whether a hook has refused a stop since then. Undefined without a transcript. */
export function isRefusedSince(path: string, atMs: number): boolean | undefined {
  const text = tailOf(path);
  if (text === '') return undefined;
  return recordsAround(text, atMs, (line) => REFUSAL.test(line)).after.length > 0;
}

/** Whether the conversation spoke of this background task only before then. */
export function isLeftOver(path: string, taskId: string, atMs: number): boolean {
  const mentions = (line: string): boolean => taskId !== '' && line.includes(taskId);
  const { before, after } = recordsAround(tailOf(path), atMs, mentions);
  return before.length > 0 && after.length === 0;
}
