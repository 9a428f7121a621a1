import type { Reader, Reading, View } from '../reading.ts';
import { type Layout, layOut, plain, rowsOf, withoutComposer } from './layout.ts';
import { findResetMs } from './reset-time.ts';
import type { Profile, Rule } from './schema.ts';

const VIM_MODES = ['insert', 'normal'] as const;

interface Hit {
  readonly name: string;
  readonly rule: Rule;
  readonly text: string;
}

export function createReader(kind: string, profile: Profile): Reader {
  const rules = Object.entries(profile.rules).sort(([, a], [, b]) => rank(a) - rank(b));
  const { startUp } = profile;
  return {
    kind,
    interruptKey: profile.interruptKey ?? null,
    freshCommand: profile.freshCommand ?? null,
    seesComposer: profile.composer !== undefined,
    needsPasteShown: profile.composer?.needsPasteShown,
    startUpMs: ({ commandLines }) =>
      commandLines.some((line) => startUp?.command.test(line)) ? (startUp?.ms ?? 0) : 0,
    read: (view, nowMs) => read(profile, rules, view, nowMs),
  };
}

/** A limit that is shown as a dialog outranks all else. A limit's banner yields to new work. */
function rank({ state, in: part }: Rule): number {
  if (state === 'usage_limit' && part === 'bottom') return 0;
  return { viewer: 1, dialog: 2, busy: 3, usage_limit: 4 }[state];
}

function read(profile: Profile, rules: [string, Rule][], view: View, nowMs: number): Reading {
  const rows = rowsOf(view.screen, profile.margin);
  let layout = layOut(rows, profile);
  const parts = { ...layout, title: plain(view.title).trim() };
  const hits = rules.flatMap(([name, rule]): Hit[] => {
    const found = rule.match.exec(parts[rule.in]);
    return found && !rule.unless?.test(parts[rule.in]) ? [{ name, rule, text: found[0] }] : [];
  });
  // A dialog or viewer has the keyboard, so what looked like a composer is not one.
  if (hits.some(({ rule }) => rule.in === 'bottom' && rule.state !== 'busy')) {
    layout = withoutComposer(rows, profile);
  }

  const input = readInput(layout, profile, view);
  const composer = input?.draft ?? null;
  const deciding = hits[0]?.rule;
  const atRest = composer === null ? 'unknown' : composer === '' ? 'ready' : 'draft';
  const matches = hits.map(({ name, text }) => ({ rule: name, text: text.trim() }));
  return {
    state: deciding?.state ?? atRest,
    composer,
    pastePlaceholder: profile.composer?.pasted?.test(composer ?? '') ?? false,
    vimMode: VIM_MODES.find((mode) => profile.composer?.vim?.[mode]?.test(layout.footer)),
    content: contentOf(layout, profile),
    resetAtMs:
      deciding?.state === 'usage_limit'
        ? (findResetMs(layout.status, nowMs) ?? findResetMs(parts[deciding.in], nowMs))
        : null,
    matches: input ? [...matches, { rule: input.rule, text: input.text }] : matches,
  };
}

function readInput(
  { above, input, inputColumn, footer }: Layout,
  { composer }: Profile,
  { cursorRow, cursorColumn }: View,
): { rule: string; text: string; draft: string } | null {
  if (!input || !composer) return null;
  const shown = input.map((row) => row.trim()).join('\n');
  const text = shown.replace(/ ?\u200b/g, '').trim();
  if (text === '') return { rule: 'composer.prompt', text, draft: '' };
  if (composer.hint?.exec(text)?.[0] === text) return { rule: 'composer.hint', text, draft: '' };
  const { suggestion, pasted } = composer;
  const seesCursor = cursorRow === above.length && typeof cursorColumn === 'number';
  const isSuggestion =
    input.length === 1 &&
    suggestion?.match.test(shown) &&
    (seesCursor ? cursorColumn === inputColumn : suggestion.footer.test(footer)) &&
    !pasted?.test(text);
  return isSuggestion
    ? { rule: 'composer.suggestion', text, draft: '' }
    : { rule: 'composer.prompt', text, draft: text };
}

function contentOf({ above }: Layout, { volatile, composer }: Profile): string[] {
  return Object.values(volatile)
    .reduce((text, pattern) => text.replace(pattern, ''), above.join('\n'))
    .split('\n')
    .filter((row) => !composer?.border?.test(row))
    .map((row) => row.trim())
    .filter((row) => row !== '');
}
