import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadProfiles } from '../../agents-bridge/panes/profiles/index.ts';
import { bundled, recorded, viewOf } from './screens.ts';

function folderWith(files: Record<string, string | Buffer>) {
  const folder = mkdtempSync(join(tmpdir(), 'jobwire-profiles-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

const REPL = `{
  // A made-up agent.
  "alias": ["my-repl"],
  "detect": { "command": "(^|/)repl$" },
  "composer": { "prompt": "^λ( |$)" },
}`;

test('a missing folder leaves the bundled profiles', () => {
  expect(bundled.kinds).toEqual(['claude', 'codex', 'gemini', 'grok', 'opencode', 'qwen']);
  expect(bundled.problems).toEqual([]);
  expect(bundled.get('claude-code')?.kind).toBe('claude');
  expect(bundled.get('constructor')).toBeUndefined();
});

test.for([
  ['UTF-8', REPL],
  ['a BOM and CRLF', `\ufeff${REPL.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\ufeff${REPL}`, 'utf16le')],
] as const)('a file in %s adds a profile', ([, content]) => {
  const profiles = loadProfiles(folderWith({ 'repl.json': content, '._repl.json': 'junk' }));
  expect(profiles.problems).toEqual([]);
  expect(profiles.get('my-repl')?.read(viewOf('λ '), 0).state).toBe('ready');
  expect(profiles.detect(viewOf('', { commandLines: ['./repl'] }))?.reader.kind).toBe('repl');
});

test('a file changes only the parts that it names', () => {
  const rules = {
    'busy-title': null,
    compacting: { state: 'busy', in: 'status', match: '^Compacting' },
  };
  const folder = folderWith({ 'codex.json': JSON.stringify({ freshCommand: '/new', rules }) });
  const codex = loadProfiles(folder).get('codex');
  expect(codex).toMatchObject({ freshCommand: '/new', interruptKey: 'escape' });
  expect(codex?.read(viewOf('Compacting\n› '), 0).matches[0]?.rule).toBe('compacting');
  expect(codex?.read(viewOf('› ', { title: '⠋ x' }), 0).state).toBe('ready');
  expect(codex?.read(recorded('codex/80/approval'), 0).state).toBe('dialog');
});

test.for([
  ['{\n  "alias": [] "about": ""\n}', /line 2, column 15: comma expected\. Correct/],
  ['{"entry": "\\d"}', /line 1, column 11: .*Write each \\ as \\\\/],
  ['{"rules": {"menu": {"match": "("}}}', /rules\.menu\.match: Invalid regular expression/],
  ['{"rules": {"mine": {"match": "x"}}}', /rules\.mine\.state: .*"busy"/],
  ['{"composr": {}}', /top level: .*"composr"/],
  ['{"freshCommand": "/clear\\nrm"}', /freshCommand: expected one line/],
  ['[]', /top level: .*expected object/],
  ['', /line 1, column 1: value expected/],
  [' '.repeat(70_000), /larger than 64 KiB/],
] as const)('broken file %# is one problem, and the rest works', ([content, cause]) => {
  const folder = folderWith({ 'codex.json': content, 'repl.json': REPL });
  const profiles = loadProfiles(folder);
  expect(profiles.problems).toEqual([expect.stringMatching(cause)]);
  expect(profiles.problems[0]).toContain(join(folder, 'codex.json'));
  expect(profiles.get('codex')?.read(recorded('codex/80/idle'), 0).state).toBe('ready');
  expect(profiles.kinds).toContain('repl');
});

test('what cannot be a profile is a problem too', () => {
  const folder = folderWith({ 'my agent.json': '{}' });
  mkdirSync(join(folder, 'box.json'));
  expect(loadProfiles(folder).problems).toEqual([
    expect.stringContaining('not a regular file'),
    expect.stringContaining('Rename the file'),
  ]);
  expect(loadProfiles(join(folder, 'my agent.json')).problems[0]).toContain('cannot be listed');
});
