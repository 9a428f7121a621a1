import type { View } from '../reading.ts';
import { filled, plain, rowsOf } from './layout.ts';
import type { Profile } from './schema.ts';

const INTERPRETER = /(?:^|\/)(?:node|nodejs|bun|deno|python[\d.]*|sh|bash|env|npx|bunx)$/;
const OPTION_WITH_VALUE = /^(?:-r|--require|--import|--loader)$/;
const EDGE_LINES = 6;

/** Tries each kind of sign on all profiles before the next, weaker, kind. */
export function detectAmong<Candidate extends { readonly profile: Profile }>(
  candidates: readonly Candidate[],
  view: View,
): { found: Candidate; why: string } | undefined {
  const rows = filled(rowsOf(view.screen));
  const signs = [
    ...view.commandLines.map((line) => ['command', programOf(line), 'its command line'] as const),
    ['title', plain(view.title).trim(), 'its title'],
    ['bottom', rows.slice(-EDGE_LINES).join('\n'), 'the bottom of its screen'],
    ['top', rows.slice(0, EDGE_LINES).join('\n'), 'the top of its screen'],
  ] as const;
  for (const [field, text, what] of signs) {
    const found = candidates.find(({ profile }) => profile.detect[field]?.test(text));
    // The text itself stays out: a command line or a screen may hold a secret.
    if (found) return { found, why: `${what} matches detect.${field}` };
  }
  return undefined;
}

/** The program that a command line runs: the script, if an interpreter comes first. */
function programOf(commandLine: string): string {
  const words = commandLine.trim().split(/\s+/);
  const isProgram = (word: string, index: number): boolean =>
    !INTERPRETER.test(word) &&
    !word.startsWith('-') &&
    !/^\w+=/.test(word) &&
    !OPTION_WITH_VALUE.test(words[index - 1] ?? '');
  return words.find(isProgram) ?? '';
}
