/** One character: any of `members`, or with `negated` any other. */
interface Choice {
  readonly members: ReadonlySet<string>;
  readonly negated: boolean;
}

interface Step {
  readonly choice: Choice;
  readonly next: number;
}

/** One name of a path as an automaton, whose states are the positions in its text. */
export type Name = readonly { readonly star: boolean; readonly steps: readonly Step[] }[];

const ANY: Choice = { members: new Set(), negated: true };
const LAST_ASCII = '\x7f';

/** Character by character, so that `?` counts the same before and after. */
export function foldCase(text: string): string {
  return Array.from(text, (char) => {
    const folded = char.toUpperCase().toLowerCase();
    return [...(folded.length === char.length ? folded : char.toLowerCase())][0];
  }).join('');
}

function choiceOf(listed: readonly string[], negated: boolean, fold: boolean): Choice {
  const members = new Set(listed);
  if (!fold) return { members, negated };
  // `[!a]` covers "A", which is the same file as "a" where case is ignored.
  const kept = [...members].filter(
    (char) => !negated || (members.has(char.toLowerCase()) && members.has(char.toUpperCase())),
  );
  return { members: new Set(kept.map(foldCase)), negated };
}

function classAt(chars: readonly string[], open: number, fold: boolean): Step[] {
  const negated = chars[open + 1] === '!' || chars[open + 1] === '^';
  const first = open + (negated ? 2 : 1);
  const close = chars.indexOf(']', first + 1);
  if (close < 0) return [];
  const listed: string[] = [];
  for (let at = first; at < close; at++) {
    const [low = '', dash, high = ''] = chars.slice(at, at + 3);
    if (dash !== '-' || at + 2 >= close) {
      listed.push(low);
      continue;
    }
    // Such a range can span a million characters. Covering too much misses no conflict.
    if (low > LAST_ASCII || high > LAST_ASCII) return [{ choice: ANY, next: close + 1 }];
    for (let code = low.charCodeAt(0); code <= high.charCodeAt(0); code++) {
      listed.push(String.fromCharCode(code));
    }
    at += 2;
  }
  return [{ choice: choiceOf(listed, negated, fold), next: close + 1 }];
}

/** A `[` both opens a class and stands for itself, so every pattern matches its own text. */
export function parseName(text: string, how: { fold: boolean; literal: boolean }): Name {
  const chars = [...text];
  return chars.map((char, at) => {
    const wildcard = how.literal ? '' : char;
    if (wildcard === '*') return { star: true, steps: [{ choice: ANY, next: at }] };
    const choice = wildcard === '?' ? ANY : choiceOf([char], false, how.fold);
    const asClass = wildcard === '[' ? classAt(chars, at, how.fold) : [];
    return { star: false, steps: [{ choice, next: at + 1 }, ...asClass] };
  });
}

function choicesMeet(a: Choice, b: Choice): boolean {
  if (a.negated) return b.negated || choicesMeet(b, a);
  if (!b.negated && b.members.size < a.members.size) return choicesMeet(b, a);
  for (const char of a.members) if (b.members.has(char) !== b.negated) return true;
  return false;
}

/** Whether some text matches both. No step goes back, so each pair of positions is met once. */
export function namesMeet(a: Name, b: Name): boolean {
  const width = b.length + 1;
  const reached = new Uint8Array((a.length + 1) * width);
  reached[0] = 1;
  for (let pair = 0; pair >= 0; pair = reached.indexOf(1, pair + 1)) {
    const left = a[Math.floor(pair / width)];
    const right = b[pair % width];
    if (left?.star) reached[pair + width] = 1;
    if (right?.star) reached[pair + 1] = 1;
    if (!left || !right) continue;
    for (const x of left.steps) {
      for (const y of right.steps) {
        if (choicesMeet(x.choice, y.choice)) reached[x.next * width + y.next] = 1;
      }
    }
  }
  return reached.at(-1) === 1;
}
