import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { type Fields, listOf, parseFields, textOf } from '../headless/decoders/fields.ts';

/** Only the last few records matter, and a night's transcript is long. */
const TAIL_BYTES = 2 * 1024 * 1024;
const NO_TEXT = '[no response text]';
const NO_ANSWER = { error: 'The model gave no answer.' };

function tailOf(path: string): string {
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
