import type { Reader, Reading, View } from './reading.ts';

const SPINNERS = /[\u2800-\u28ff◐◑◒◓✢✳✶✻✽·•◦]|(?<=^|\s)[|/\\*-](?=\s|$)|\.{1,3}$|…$/gu;
const COUNTERS =
  /(?<![\w.])(\d+(\.\d+)?\s?(ms|s|m|h)\b\s?)+|\b\d{1,2}:\d\d(:\d\d)?\b|[\d.,]+k? tokens/g;
const QUESTION =
  /[[(]y(es)?\/no?[^\])]*[\])][\s:?]*$|pass(word|phrase)[^:]*:$|enter to (confirm|select)/i;
const PLACEHOLDER = /\[pasted [^\]]*\]/i;

function read(view: View): Reading {
  const lines = view.screen.split('\n');
  const last = lines.findLast((line) => line.trim() !== '')?.trim() ?? '';
  const composer = view.cursorRow === null ? last : (lines[view.cursorRow]?.trim() ?? '');
  const asks = QUESTION.test(last);
  return {
    state: asks ? 'dialog' : 'unknown',
    composer,
    pastePlaceholder: PLACEHOLDER.test(composer),
    content: lines.map((line) => line.replace(COUNTERS, '').replace(SPINNERS, '').trim()),
    resetAtMs: null,
    matches: asks ? [{ rule: 'a question on the last line', text: last }] : [],
  };
}

/**
 * A program that no profile knows. It is ready when its screen is still (D3), and its composer is
 * taken to be the line with the cursor. No key is safe to interrupt it with.
 */
export const GENERIC: Reader = {
  kind: 'generic',
  seesComposer: false,
  interruptKey: null,
  freshCommand: null,
  read,
};
