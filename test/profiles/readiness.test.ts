import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { PaneWatch } from '../../agents-bridge/panes/pane-watch.ts';
import { bundled, recorded, SCREENS } from './screens.ts';

const MORE = readdirSync(new URL('../fixtures/more-screens', import.meta.url), {
  recursive: true,
  encoding: 'utf8',
}).flatMap((path) => (path.endsWith('.txt') ? path.slice(0, -'.txt'.length) : []));
const more = (path: string) => recorded(`../more-screens/${path}`);

/** What the bridge makes of a pane that has stayed as it is for a while. */
function settled(view: object, named: string | null = null) {
  const pane: any = { title: '', foreground: 'program', obstacle: null, hint: null, ...view };
  const watch = new PaneWatch(pane, 0);
  for (const atMs of [0, 5000]) watch.update(pane, named, bundled, atMs);
  return watch;
}
const takesText = (view: object, named?: string | null) => settled(view, named).isTypeable(false);

/** The cursor stands at the end of the last row. */
function showing(screen: string, command: string, rest = {}) {
  const rows = screen.split('\n');
  const cursor = { cursorRow: rows.length - 1, cursorColumn: rows.at(-1)?.length };
  return { screen: screen.trimEnd(), ...cursor, commandLines: [command], ...rest };
}

describe('D3: dialogs and menus', () => {
  /** Model-labelled. */
  const DIALOGS = MORE.filter((path) => /(approval|trust|question|plan-plain)$|menu/.test(path));
  const READY = MORE.filter((path) =>
    /idle|approval-after|vim-(plain|normal)|bypass|repeat-job|gemini/.test(path),
  );
  const BUSY = MORE.filter((path) => /(cancel|draft)$/.test(path));

  test('every further screen has a label, but for two that only movement shows to be busy', () => {
    const labelled = [...DIALOGS, ...READY, ...BUSY];
    const others = MORE.filter((path) => !labelled.includes(path));
    expect(others.sort()).toEqual(['copilot/working', 'pi/working']);
  });

  test.for(BUSY)('%s is busy to its profile', (path) =>
    expect(settled({ ...more(path), commandLines: [path.split('/')[0]] }).condition).toBe('busy'),
  );

  test.for(DIALOGS)('%s gets no text, with its profile or without', (path) => {
    const view = { ...more(path), commandLines: [path.split('/')[0]] };
    const conditions = [null, 'generic'].map((named) => settled(view, named).condition);
    expect(conditions).toEqual(['dialog', 'dialog']);
  });

  test.for(SCREENS.filter((path) => /120\/(approval|trust|hooks-review|.*-dialog)$/.test(path)))(
    '%s gets none from an agent that is taken for generic',
    (path) => expect(takesText(recorded(path), 'generic')).toBe(false),
  );

  test.for([
    'Apply the edit? (Y)es/(N)o [Yes]: ',
    'Press Enter to continue',
    'Pick a model\n❯ 1. Large\n  2. Small',
    'Pick a model\n  Large\n  Small\n↑↓ move · enter select',
  ])('%j gets none, also where the profile has no composer', (screen) => {
    const view = showing(screen, 'some-agent');
    expect([takesText(view, 'generic'), takesText(view, 'opencode')]).toEqual([false, false]);
  });

  test.for(READY)('%s is ready, under any program name', (path) =>
    expect(takesText({ ...more(path), commandLines: ['unheard-of'] })).toBe(true),
  );

  test('a dialog that an answer quotes above the input is none', () => {
    const view = more('copilot/idle');
    const screen = view.screen.replace(/● MCP.*/, '❯ 1. Yes\n  2. No\n enter to select');
    expect(takesText({ ...view, screen })).toBe(true);
  });
});

describe('D3: evidence of an agent', () => {
  const leftBehind = recorded('claude/120/idle');
  const old = { title: leftBehind.title };

  test.for([
    ['an unknown shell', showing('λ ', 'newsh'), true],
    ['an unknown shell with the mark of an agent', showing('❯ ', 'newsh', old), true],
    ['an unknown REPL', showing('gnuplot> ', 'gnuplot'), true],
    ['a silent server', showing('Listening on 3000\n', 'node server.js'), true],
    ['a script behind ssh', showing('> ', 'ssh host'), true],
    ['a shell below an old screen', showing(`${leftBehind.screen}\nλ `, 'ssh host', old), true],
    ['a themed shell behind ssh', showing('~/src ❯ ', 'ssh host', old), false],
    ['a shell in a container', showing('/ # ', 'docker exec -it c sh'), false],
    ['a shell in an add-on', showing('λ ', 'add-on', { innerCommandLines: ['-zsh'] }), false],
    ['a console in a script', showing('>>> ', 'python manage.py shell'), false],
    ['Node', showing('> ', 'node'), false],
    ['a database', showing('sqlite> ', 'sqlite3 a.db'), false],
    ['an editor', showing('', 'vim agent.ts'), false],
    ['a pause in a shell', showing('', 'sleep 100'), false],
  ] as const)('%s gets no text', ([, view, ifNamed]) => {
    expect([takesText(view), takesText(view, 'claude')]).toEqual([false, false]);
    expect(takesText(view, 'generic')).toBe(ifNamed);
    expect(settled(view).why).toMatch(/Start an agent there|--agent generic/);
  });

  test.for([
    ['a script at its own prompt', showing('> ', 'python3 bot.py')],
    ['an agent that is known by name', showing('> ', '/usr/bin/python3 /opt/bin/aider')],
    ['a known screen behind ssh', { ...leftBehind, commandLines: ['ssh host'] }],
    ['a box for input behind ssh', { ...more('pi/idle'), commandLines: ['ssh host'] }],
  ] as const)('%s gets text', ([, view]) => expect(takesText(view)).toBe(true));

  test('an editor that a known agent has opened gets no text', () => {
    expect(takesText(showing('', '', { commandLines: ['opencode', 'vim /tmp/a'] }))).toBe(false);
  });
});

test("herdr's word for work holds a prompt back unless the composer is seen to be ready", () => {
  const working = (path: string, kind: string) =>
    settled({ ...more(path), hint: { kind, status: 'working' } });
  const background = working('claude/bypass-background', 'claude');
  expect([background.isTypeable(false), background.isAtPrompt]).toEqual([true, false]);
  expect(working('claude/vim-after-cancel', 'claude').condition).toBe('busy');
  expect(working('copilot/idle', 'copilot').condition).toBe('busy');
});

test('Gemini CLI gets time to resume a conversation, and only for that', () => {
  const started = (command: string) => ({
    ...recorded('gemini/120/idle'),
    commandLines: [command],
  });
  expect(takesText(started('node /bin/gemini'))).toBe(true);
  const watch = settled(started('node /bin/gemini --resume=latest'));
  expect(watch.isTypeable(false)).toBe(false);
  watch.update(watch.pane, null, bundled, 20_000);
  expect(watch.isTypeable(false)).toBe(true);
});
