import type { Reader, Reading, View } from './reading.ts';

const SPINNERS = /[\u2800-\u28ff◐◑◒◓✢✳✶✻✽·•◦]|(?<=^|\s)[|/\\*-](?=\s|$)|\.{1,3}$|…$/gu;
const COUNTERS =
  /(?<![\w.])(\d+(\.\d+)?\s?(ms|s|m|h)\b\s?)+|\b\d{1,2}:\d\d(:\d\d)?\b|[\d.,]+k? tokens/g;
/** What agents show in place of a long paste, such as `[Pasted ~12 lines]` or `[paste #1]`. */
export const PLACEHOLDER = /\[pasted?\b[^\]]{0,80}\]/i;

const BOX_SIDES = /^[\s│┃║]+|[│┃║█]$/g;
const BOX_EDGE = /^[╭╰┌└╹]?[─━▀▄]{10}/;
/** A prompt mark or nothing between two edges, or a bar at the side that ends in one. */
const INPUT_BOX = /[─━▄]{10}.*\n[ │]*([>❯›*]( .*)?)?\n *[╰└]?[─━▀]{10}|^ *┃.*\n *╹▀{10}/m;
/** A row that takes input, as opposed to one that marks a numbered choice. */
const INPUT_ROW = /^[\w ]{0,30}>$|^[>❯›](?! +(\d+[.)] |Yes\b|No\b))( |$)/;

/** Each is looked for in so many of the last rows, and only below the last row that takes input. */
const DIALOG_SIGNS = [
  {
    rule: 'a question on the last line',
    rows: 1,
    match:
      /[[(]y(es)?\/no?[^\])]*[\])][\s:?]*$|\(y\)es\/\(n\)o.*:$|pass(word|phrase)[^:]*:$|^press (enter|return|any key)\b/i,
  },
  {
    rule: 'a hint of the keys that answer',
    rows: 4,
    match:
      /\b(enter|return)(:| to)? ?(confirm|select|accept|approve|continue|choose)\b|^enter to (?!send|submit|steer|queue).* esc to cancel$/i,
  },
  { rule: 'a search that found nothing', rows: 4, match: /^no (matching \w+|matches|results)/i },
  { rule: 'a marked choice', rows: 20, match: /^[>❯›●▶] +(\d+[.)] |Yes\b|No\b)/ },
  {
    rule: 'a choice of permissions',
    rows: 4,
    match: /\ballow (once|always)\b.* {2}(reject|deny)/i,
  },
] as const;

function bare(row: string): string {
  return row.trimEnd().replace(BOX_SIDES, '').trim();
}

/** The rows that have text, without the sides and edges of boxes. */
export function textRows(lines: readonly string[]): string[] {
  return lines.map(bare).filter((row) => row !== '' && !BOX_EDGE.test(row));
}

function findDialog(lines: readonly string[]): Reading['matches'] {
  const rows = textRows(lines);
  const inputAt = rows.findLastIndex((row) => INPUT_ROW.test(row));
  const live = rows.slice(inputAt + 1);
  const signs = DIALOG_SIGNS.flatMap(({ rule, rows: count, match }) => {
    const text = live.slice(-count).find((row) => match.test(row));
    return text === undefined ? [] : [{ rule, text }];
  });
  // The input row of a picker only filters the list below it.
  const picked = inputAt < 0 ? undefined : live.slice(0, 12).find((row) => row.startsWith('→ '));
  const isPicker = picked !== undefined && /^>( |$)/.test(rows[inputAt] ?? '') && live.length <= 16;
  return isPicker ? [...signs, { rule: 'a list below the input', text: picked }] : signs;
}

/** Agents draw a box around their input, and shells do not. */
export function isCursorInBox({ screen, cursorRow }: View): boolean {
  if (cursorRow === null) return false;
  const lines = screen.split('\n');
  return [-1, 1].every((step) => BOX_EDGE.test(lines[cursorRow + step]?.trim() ?? ''));
}

/** Whether the screen ends with a box for input, and at most a footer below it. */
export function showsInputBox({ screen }: View, lastRows = 10): boolean {
  return INPUT_BOX.test(screen.trimEnd().split('\n').slice(-lastRows).join('\n'));
}

function read(view: View): Reading {
  const lines = view.screen.split('\n');
  const last = lines.findLast((line) => line.trim() !== '') ?? '';
  const composer = bare(view.cursorRow === null ? last : (lines[view.cursorRow] ?? ''));
  const matches = findDialog(lines);
  return {
    state: matches.length > 0 ? 'dialog' : 'unknown',
    composer,
    pastePlaceholder: PLACEHOLDER.test(composer),
    content: lines.map((line) => line.replace(COUNTERS, '').replace(SPINNERS, '').trim()),
    resetAtMs: null,
    matches,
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
