import { programOf } from '../programs.ts';
import type { View } from '../reading.ts';
import { filled, plain, rowsOf } from './layout.ts';
import type { Profile } from './schema.ts';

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
