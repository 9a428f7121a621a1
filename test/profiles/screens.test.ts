import { describe, expect, test } from 'vitest';
import { bundled, NOW_MS, read, recorded, SCREENS } from './screens.ts';

const READY = ['ready', ''] as const;
const BUSY = ['busy', ''] as const;
const DIALOG = ['dialog', null] as const;
const PASTED = /^\[Pasted .*\]$/;

/** State and composer by screen name, or by KIND/name where one agent differs. Model-labelled. */
const LABELS: Record<string, readonly [string, string | RegExp | null]> = {
  answered: READY,
  'api-key': DIALOG,
  approval: DIALOG,
  'approval-after-paste': DIALOG,
  'auto-mode-dialog': DIALOG,
  'error-400': READY,
  'error-429': BUSY,
  'codex/error-429': READY,
  'error-429-after-escape': READY,
  'claude/error-429-after-escape': ['draft', 'Trigger a rate limit'],
  'qwen/error-429-after-escape': ['draft', 'Trigger a rate limit'],
  'error-500-retry': BUSY,
  'first-run': DIALOG,
  'first-run-offline': ['unknown', null],
  fresh: READY,
  'hooks-review': DIALOG,
  idle: READY,
  'idle-auto-mode': READY,
  'idle-draft': ['draft', 'Please refactor the par'],
  'idle-draft-edits': ['draft', 'Use up the week'],
  'idle-quoting': READY,
  'idle-suggestion': READY,
  // Without the cursor, nothing on this screen tells the suggestion from a draft.
  'idle-suggestion-edits': ['draft', 'Demo task'],
  interrupted: READY,
  'claude/interrupted': ['draft', 'Think about the design'],
  'qwen/interrupted': ['draft', 'Think about the design'],
  'paste-enter-lost': ['draft', /^Try 0 line 0 .*\nTry 0 line 1 .*\nTry 0 line 2 .*size\.$/],
  'paste-short': ['draft', 'Task:\n\nthe second line'],
  'paste-unsubmitted': ['draft', PASTED],
  trust: DIALOG,
  'usage-limit': ['usage_limit', ''],
  'gemini/usage-limit': ['usage_limit', null],
  'usage-limit-menu': ['usage_limit', null],
  'usage-limit-mid-turn': ['usage_limit', ''],
  'usage-limit-over': READY,
  'usage-limit-stopped': ['usage_limit', ''],
  viewer: ['viewer', null],
  'working-1': BUSY,
  'working-2': BUSY,
  'working-draft': ['busy', 'typed while busy'],
  'working-queued': BUSY,
  'working-shell': BUSY,
  'working-shell-2': BUSY,
  'working-shell-silent': BUSY,
  'working-streaming': BUSY,
};

const kindOf = (path: string) => path.split('/')[0] ?? '';
const named = (name: string) => SCREENS.filter((path) => path.endsWith(`/${name}`));
const contentOf = (path: string) => read(kindOf(path), recorded(path)).content;

test.for(SCREENS)('%s', (path) => {
  const [kind = '', , name = ''] = path.split('/');
  const [state, composer] = LABELS[`${kind}/${name}`] ?? LABELS[name] ?? ['unlabelled', null];
  const view = recorded(path);
  const expected = {
    state,
    composer: composer instanceof RegExp ? expect.stringMatching(composer) : composer,
    pastePlaceholder: composer === PASTED,
    resetAtMs: state === 'usage_limit' ? expect.toSatisfy((ms) => ms > NOW_MS) : null,
  };
  expect(read(kind, view)).toMatchObject(expected);
  expect(bundled.detect(view)?.reader.kind).toBe(kind);
  // Titles can be switched off, and herdr trims blank rows.
  const untitled = { ...view, title: '', screen: view.screen.trimEnd() };
  expect(read(kind, untitled)).toMatchObject(expected);
  expect(bundled.detect(untitled)?.reader.kind ?? kind).toBe(kind);
});

test.for(['claude/80/idle-suggestion-edits', 'qwen/80/idle-quoting'])(
  'incident 44: the cursor tells a suggestion from a draft in %s',
  (path) => {
    const view = recorded(path);
    const cursorRow = view.screen.split('\n').findLastIndex((row) => /^[❯>]/.test(row));
    const stateAt = (cursorColumn: number) =>
      read(kindOf(path), Object.assign(view, { cursorRow, cursorColumn })).state;
    expect([stateAt(2), stateAt(5)]).toEqual(['ready', 'draft']);
  },
);

describe('incident 9: content', () => {
  test.for([...named('working-1'), ...named('working-shell')])(
    'ignores what ticks in %s',
    (path) => {
      const later = `${path.replace(/-1$/, '')}-2`;
      expect(contentOf(later)).toEqual(contentOf(path));
      expect(contentOf(path).join('\n')).toMatch(/Think about the design|sh build\.sh/);
    },
  );

  test.for(named('working-streaming'))('follows numbered lines in %s', (path) => {
    const view = recorded(path);
    const later = { ...view, screen: view.screen.replace('2. upon', '3. upon') };
    expect(read(kindOf(path), later).content).not.toEqual(contentOf(path));
  });

  test.for(named('idle-draft'))('leaves out the composer and notices of %s', (path) => {
    const chrome = /refactor|focus-events|for shortcuts|Shift\+Tab|^─+$/;
    expect(contentOf(path).filter((line) => chrome.test(line))).toEqual([]);
  });

  test('ignores a tip that rotates and wraps', () => {
    const view = recorded('claude/120/working-1');
    const screen = view.screen.replace(/Tip: .*/, 'Tip: Another one,\n     on two rows');
    expect(read('claude', screen).content).toEqual(read('claude', view).content);
  });
});

describe('incident 23: an answer that quotes the agent itself', () => {
  const QUOTES = [
    '• Working (5s • esc to interrupt)',
    '✶ Thinking… (5s · esc to interrupt)',
    '⠋ Thinking... (esc to cancel, 2s)',
    '.. Counting... (2s · esc to cancel)',
    'Do you want to proceed?\n❯ 1. Yes\n› 1. Yes\n● 1. Yes\n\nenter to confirm · esc to cancel',
    "⎿  You've hit your 5-hour limit · resets 2pm (UTC)",
    "■ You've hit your usage limit. Try again at 2:00 PM.",
    '│ Usage limit reached for all Pro models.',
    '✕ Quota exhausted: it will reset at 2pm',
  ];
  test.for(named('answered'))('leaves %s ready', (path) => {
    const view = recorded(path);
    const indent = kindOf(path) === 'qwen' ? '    ' : '  ';
    for (const quote of QUOTES) {
      const answer = `It says:\n${quote.replace(/^/gm, indent)}`;
      const screen = view.screen.replace('The answer is 4.', answer);
      expect(read(kindOf(path), { ...view, screen }).state, quote).toBe('ready');
    }
  });
});

test.for(named('idle'))('incident 22: %s is not ready above a shell prompt', (path) => {
  const screen = `${recorded(path).screen.trimEnd()}\nme@box:~/project$ `;
  expect(read(kindOf(path), screen)).toMatchObject({ state: 'unknown', composer: null });
});
