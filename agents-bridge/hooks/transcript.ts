import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { type Fields, listOf, parseFields, textOf } from '../headless/decoders/fields.ts';

// What the agents write in their transcripts and do not tell their hooks.

/** Only the latest job's records matter, and a night's transcript is long. */
const TAIL_BYTES = 16 * 1024 * 1024;
/** How Claude Code, Codex and Gemini CLI begin the record of a stop that a hook refused. */
const REFUSAL = /[^\\]"(Stop hook feedback:|<hook_prompt |Agent execution blocked)/;
const QWEN_TASK = /"(?:Background shell|Monitor) started\.\\nid: (\w+)(?:\\npid: (\d+))?/g;
const NO_TEXT = '[no response text]';
const NO_ANSWER = { error: 'The model gave no answer.' };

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
function recordsAround(text: string, atMs: number, test: (line: string) => boolean): Around {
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

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Qwen Code is woken by its background shells and monitors, and lists neither for its hooks. */
export function hasQwenTaskSince(path: string, atMs: number): boolean {
  const isOfTask = (line: string): boolean => /started\.\\nid: |task.id/.test(line);
  const text = recordsAround(tailOf(path), atMs, isOfTask).after.join('\n');
  const isOver = (id?: string): boolean =>
    new RegExp(`"task_id":"${id}"|<task-id>${id}<(?:(?!<status>).)*<status>(?!running)`).test(text);
  return [...text.matchAll(QWEN_TASK)].some(([, id, pid]) =>
    pid ? isRunning(Number(pid)) : !isOver(id),
  );
}

function isStep(record: Fields | null): boolean {
  return !!record && ('$rewindTo' in record || /^(user|gemini|error)$/.test(textOf(record.type)));
}

/**
 * How a turn of Gemini CLI ended. Its `AfterAgent` input cannot say: it comes after a failed
 * request too, and `prompt_response` is all the turn's text, with streamed chunks repeated.
 */
export function geminiTurnEnding(input: Fields): { answer: string } | { error: string } {
  const lines = tailOf(textOf(input.transcript_path)).split('\n');
  const last = parseFields(lines.findLast((line) => isStep(parseFields(line))) ?? '');
  if (!last) {
    const answer = textOf(input.prompt_response);
    return answer === NO_TEXT ? NO_ANSWER : { answer };
  }
  const parts = listOf(last.content).map((part) => (part.thought ? '' : textOf(part.text)));
  const text = textOf(last.content) + parts.join('');
  if (last.type === 'error') return { error: text };
  // The error may be written a moment after the hook starts.
  return last.type === 'gemini' && listOf(last.toolCalls).length === 0
    ? { answer: text }
    : NO_ANSWER;
}
