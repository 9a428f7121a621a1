import { describe, expect, test } from 'vitest';
import { bundled, NOW_MS, read, viewOf } from './screens.ts';

const WORKING = '• Working (0s • esc to interrupt)';

describe.for([
  ['codex', '›'],
  ['claude', '❯'],
] as const)('a program that draws only the prompt of %s', ([kind, mark]) => {
  test.for([
    ['> ', 'ready', ''],
    ['> hello\nThe answer.\n> ', 'ready', ''],
    ['> \n\n  ? for shortcuts', 'ready', ''],
    ['> half a thou\n\n  ? for shortcuts', 'draft', 'half a thou'],
    ['> Task:\n\nDo you want to proceed?', 'draft', 'Task:\n\nDo you want to proceed?'],
    [`> hello\n${WORKING}\n> `, 'busy', ''],
    [`> hello\n${WORKING}`, 'busy', null],
    [`> \n${WORKING}`, 'busy', null],
    [`> hello\n${WORKING}\nThe answer.\n> `, 'ready', ''],
    ['It said "esc to interrupt".\nDo you want to proceed?\n> ', 'ready', ''],
    ['Update available!\n> 1. Update now\n  2. Skip', 'dialog', null],
    ['> \nDo you trust this folder? [y/N]', 'dialog', null],
    ['> \nSomething else has taken over', 'unknown', null],
    ["You've hit your usage limit. Try again in 2 hours.\n> ", 'usage_limit', ''],
    ["You've hit your usage limit.\n> continue\nDone.\n> ", 'ready', ''],
    [`You've hit your usage limit.\n${WORKING}\n> `, 'busy', ''],
    ['', 'unknown', null],
  ] as const)('%j is %s', ([screen, state, composer]) => {
    expect(read(kind, screen.replace(/^>/gm, mark))).toMatchObject({ state, composer });
  });

  test('has content that follows its output and not its timer', () => {
    const content = (line: string, seconds: number) =>
      read(kind, `${line}\n${WORKING.replace('0s', `${seconds}s`)}\n${mark} `).content;
    expect(content('step 1', 1)).toEqual(content('step 1', 59));
    expect(content('step 1', 1)).not.toEqual(content('step 2', 1));
  });
});

test("Qwen Code's list of completions does not hide its composer", () => {
  const rule = '─'.repeat(80);
  const list = '  > clear  Clear conversation history and free up context';
  const screen = ['  ◆︎ Done.', rule, '* /clear \u200b', rule, list].join('\n');
  expect(read('qwen', screen)).toMatchObject({ state: 'draft', composer: '/clear' });
});

// Made up from the agents' known markers: neither was run.
test.for([
  ['opencode', '  ■■■⬝⬝⬝⬝⬝  esc interrupt      tab agents', 'busy'],
  ['opencode', '  ┃ △ Permission required\n  ┃ Allow once  Reject', 'dialog'],
  ['opencode', 'It says "esc to interrupt" or "△ Permission required".', 'unknown'],
  ['grok', '⠋ Thinking 3s [stop]\n\nEsc:cancel │ Ctrl+.:shortcuts', 'busy'],
  ['grok', '┃ 2 (○) No', 'dialog'],
  ['grok', 'Ctrl+.:shortcuts', 'unknown'],
] as const)('%s: %j is %s', ([kind, screen, state]) => {
  expect(read(kind, screen).state).toBe(state);
  expect(bundled.get(kind)?.seesComposer).toBe(false);
});

test.for([
  ['resets 2:30pm (UTC)', '2026-12-25T14:30:00Z'],
  ['resets 3am (Asia/Seoul)', '2026-12-25T18:00:00Z'],
  ['resets 9am (UTC)', '2026-12-26T09:00:00Z'],
  ['resets 11:25am (UTC)', '2026-12-25T11:25:00Z'],
  ['resets 11pm\n  (America/Los_Angeles)', '2026-12-26T07:00:00Z'],
  ['resets 6pm (Asia/Kolkata)', '2026-12-25T12:30:00Z'],
  ['resets Jan 2 at 3pm (Europe/Berlin)', '2027-01-02T14:00:00Z'],
  ['resets Apr 1, 3pm (Europe/Berlin)', '2027-04-01T13:00:00Z'],
  ['resets Mon 9am (UTC)', '2026-12-28T09:00:00Z'],
  ['Access resets at 2:28 PM PST.', '2026-12-25T22:28:00Z'],
  ['Access resets at 11:00 PM GMT+9.', '2026-12-25T14:00:00Z'],
  ['It will reset at 12-25 14:28:51 UTC.', '2026-12-25T14:28:51Z'],
  ['It will reset at 2026-12-26T01:00:00Z', '2026-12-26T01:00:00Z'],
  ['Try again in 1 day 2 hours 5 minutes.', '2026-12-26T13:35:00Z'],
  ['Your quota will reset after 3h2m1s.', '2026-12-25T14:32:01Z'],
  ['Try again\nat Dec 28th, 2026 3:05 PM.', '2026-12-28T15:05:00'],
  ['Try again later.', null],
  ['resets 3pm (Mars/Olympus)', null],
] as const)('%j gives %s', ([words, time]) => {
  const reading = read('codex', `■ You've hit your usage limit. ${words}\n› `);
  expect(reading).toMatchObject({ state: 'usage_limit', resetAtMs: time && Date.parse(time) });
});

test('a time without a zone is the next such time on this machine', () => {
  const { resetAtMs } = read('codex', "■ You've hit your usage limit. Try again at 3:05 AM.\n› ");
  expect(new Date(resetAtMs ?? 0).toTimeString()).toMatch(/^03:05:00/);
  expect((resetAtMs ?? 0) - NOW_MS).toSatisfy((ms) => ms >= -900_000 && ms < 86_400_000);
});

test.for([
  ['node /x/bin/gemini', 'gemini'],
  ['/x/node --max-old-space-size=12051 /x/.bin/gemini -y', 'gemini'],
  ['node --expose-gc /x/node_modules/@qwen-code/qwen-code/cli.js', 'qwen'],
  ['claude --permission-mode default', 'claude'],
  ['/x/.local/share/claude/versions/2.1.358', 'claude'],
  ['npx -y @openai/codex', 'codex'],
  ['opencode', 'opencode'],
  ['vim claude.md', undefined],
  ['less codex', undefined],
  ['node server.js claude', undefined],
  ['/x/claude/build.sh', undefined],
] as const)('the command line %j is %s', ([line, kind]) => {
  expect(bundled.detect(viewOf('❯ ', { commandLines: [line] }))?.reader.kind).toBe(kind);
});

test('a command line outranks a stale title', () => {
  const found = bundled.detect(viewOf('', { title: '✳ Claude Code', commandLines: ['codex'] }));
  expect(found).toMatchObject({ reader: { kind: 'codex' }, why: expect.stringMatching(/command/) });
});
