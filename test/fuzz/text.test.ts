import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { InvalidArgumentError } from 'commander';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { findNote } from '../../agents-bridge/hooks/find-note.ts';
import { asPlainText, reminder, withNote } from '../../agents-bridge/note.ts';
import { isValidFilter, overlaps } from '../../broker/filters.ts';
import { identify } from '../../broker/login.ts';
import { duration } from '../../cli/flags/durations.ts';
import { givenLogin } from '../../client/logins.ts';
import { addressOf } from '../../client/settings.ts';
import { scopesOf } from '../../client/team/scopes.ts';
import { isPass as isSoundPass, newPass } from '../../dashboard/passes.ts';
import { MAX_MESSAGE_BYTES, MAX_PROMPT_BYTES, NAME_PATTERN } from '../../protocol/basics.ts';
import { newToken } from '../../protocol/credentials.ts';
import { formatDuration } from '../../protocol/durations.ts';
import { overlapOf, scopeSchema } from '../../protocol/scopes.ts';
import { splitTarget, targetSchema } from '../../protocol/targets.ts';
import { Topics } from '../../protocol/topics.ts';
import { isPass } from '../../registry/rules/review.ts';
import { harmless, oneLine } from '../../views/safe-text.ts';
import {
  forAll,
  longTextOf,
  mutated,
  oddText,
  pick,
  scratchFolder,
  textOf,
  unlessRefused,
  withoutHanging,
} from './inputs.ts';

test('a topic that parses is spelled again by its kind and names', () => {
  const topics = new Topics('a.b/c');
  const kinds = ['events', 'stream', 'liveness', 'alerts', 'command', 'order', 'inspect'] as const;
  const samples = kinds.map((kind) => topics.of(kind, 'first', 'second'));
  expect(samples.map((topic) => topics.parse(topic)?.kind)).toEqual(kinds);
  return forAll(500, [mutated(samples)], (topic) => {
    const parsed = topics.parse(topic);
    if (!parsed) return;
    expect(topics.of(parsed.kind, ...parsed.names)).toBe(topic);
    expect(parsed.names.join('')).not.toContain('/');
  });
});

test("filters are judged and matched as by the standard's grammar", () => {
  const path = (...levels) => fc.array(pick(levels), { minLength: 1, maxLength: 4 });
  const filters = path('a', 'b', '', '+', '+', '#', 'a+', '#a');
  return forAll(1000, [filters, path('a', 'b', '')], (levels, topic) => {
    const filter = levels.join('/');
    const valid = filter !== '' && /^(([ab]?|\+)\/)*([ab]?|\+|#)$/.test(filter);
    expect(isValidFilter(filter)).toBe(valid);
    if (!valid) return;
    const pattern = `/${filter}`.replaceAll('+', '[^/]*').replace('/#', '(/.*)?');
    expect(overlaps(filter, topic.join('/'))).toBe(
      new RegExp(`^${pattern}$`).test(`/${topic.join('/')}`),
    );
  });
});

function durationOrNone(text: string) {
  try {
    return duration(text);
  } catch (error) {
    if (error instanceof InvalidArgumentError) return undefined;
    throw error;
  }
}

test('a duration is the sum of its parts, or is refused', async () => {
  const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
  const units = Object.keys(UNIT_MS);
  await forAll(1000, [textOf('1', '30', '.', '0', '5s', '1.5h', '000', ...units)], (text) => {
    const ms = durationOrNone(text);
    if (ms === undefined) return;
    const parts = [...text.matchAll(/([\d.]+)([a-z]*)/g)];
    const sum = parts.reduce((all, [, count, unit]) => all + count * UNIT_MS[unit || 's'], 0);
    expect(ms / sum).toBeCloseTo(1, 9);
  });
  await forAll(200, [fc.integer({ min: 1, max: 1e7 })], (seconds) => {
    expect(duration(formatDuration(seconds * 1000))).toBe(seconds * 1000);
  });
  await forAll(20, [longTextOf(100_000, '1', '30m', '.', 's', '!')], ({ text }) =>
    withoutHanging(() => durationOrNone(text)),
  );
});

test('a slip after many parts of a duration is refused at once', () => {
  expect(withoutHanging(() => durationOrNone(`${'30m'.repeat(40)}!`))).toBeUndefined();
});

test('a target splits into a sound name and the rest, and loses nothing', () =>
  forAll(500, [mutated(['tmux:team:1.0', 'host/herdr:w1:p3', 'a/tmux:b/c'])], (target) => {
    if (!targetSchema.safeParse(target).success) return;
    const { bridge, local } = splitTarget(target);
    expect(bridge === null ? local : `${bridge}/${local}`).toBe(target);
    expect(bridge ?? 'none').toMatch(NAME_PATTERN);
    expect(local).toMatch(/^(tmux|herdr):\P{Cc}+$/u);
  }));

test("a mesh's address is refused, or is shown without its password and reads back the same", () => {
  const samples = ['mqtt://127.0.0.1:1883', 'wss://me:SECRET@[::1]/mqtt', 'mqtts://:SECRET@a.test'];
  return forAll(500, [mutated(samples).filter(Boolean)], async (url) => {
    const address = await unlessRefused(() => addressOf({ url }));
    if (!address) return;
    expect(addressOf({ url: address.url })).toEqual(address);
    expect(new URL(address.url)).toMatchObject({ username: '', password: '', search: '' });
    expect(Boolean(givenLogin({ url }, address)?.password)).toBe(new URL(url).password !== '');
  });
});

test('only the very token logs in, and only the very pass opens the dashboard', async () => {
  const [operator, watcher] = [newToken(), newToken()];
  const credential = { ...watcher, role: 'watcher' };
  const store: any = { get: async (_kind, [id]) => [id === watcher.id ? credential : undefined] };
  const roles = new Map([
    [operator.token, 'operator'],
    [watcher.token, 'watcher'],
  ]);
  await forAll(300, [mutated([...roles.keys()])], async (token) => {
    const login = { clientId: 'me', password: Buffer.from(token), loopback: false };
    const who = await identify(login, { store, operatorToken: operator.token });
    expect(who?.role).toBe(roles.get(token));
  });
  const pass = newPass('secret', 'session');
  await forAll(300, [mutated([pass, newPass('secret', 'link')])], (given) => {
    expect(isSoundPass(given, 'secret', 'session')).toBe(given === pass);
  });
});

test('a path or glob is refused, or gives scopes that the mesh takes and that overlap both ways', async () => {
  const repo = scratchFolder();
  mkdirSync(join(repo, '.git/HEAD'), { recursive: true });
  const scopesOrNone = (path) => unlessRefused(() => scopesOf([`src/${path}`], repo));
  const pieces = ['a', '/', '*', '**', '?', '[', ']', '[a-c]', '[!', '{a,b}', '{', '}', ','];
  const glob = textOf(...pieces).filter((path) => !/\.[\s\S]*\./.test(path));
  await forAll(60, [glob, glob], async (one, other) => {
    const [left = [], right = []] = [await scopesOrNone(one), await scopesOrNone(other)];
    for (const a of left) {
      expect([scopeSchema.parse(a), overlapOf(a, a)]).toEqual([a, 'exact']);
      for (const b of right.slice(0, 4)) expect(overlapOf(a, b)).toBe(overlapOf(b, a));
    }
  });
  await forAll(10, [longTextOf(1000, ...pieces, '{1..9999999}')], ({ text }) =>
    withoutHanging(() => scopesOrNone(text)),
  );
});

const ESCAPES = ['\x1b', '\x9b', '[', ']', ';', '1', 'm', '\x07', '\x1b\\', 'a', ' ', '\n', '#'];

test('text for a pane holds no key and starts no command, and keeps its words', async () => {
  await forAll(500, [textOf(...ESCAPES, '!', '/clear')], (text) => {
    const plain = asPlainText(text);
    expect(plain).not.toMatch(/(?![\n\t])\p{Cc}/u);
    expect(plain).toMatch(/^[\s\p{Cf}]*[\p{L}\p{N}]/u);
    if (!/\p{Cc}|\u2028/u.test(text)) expect(plain).toContain(text.trim());
  });
  await forAll(15, [longTextOf(MAX_PROMPT_BYTES, ...ESCAPES)], ({ text }) =>
    withoutHanging(() => asPlainText(text)),
  );
});

test('text for a terminal cannot drive it, and a line stays one line', async () => {
  await forAll(500, [textOf(...ESCAPES), fc.integer({ min: 1, max: 9 })], (text, width) => {
    expect(harmless(text)).not.toMatch(/(?![\n\t])[\p{Cc}\u202e]/u);
    expect(oneLine(text, width)).toMatch(new RegExp(`^[^\\p{Cc}\\u2028]{0,${width}}$`, 'u'));
  });
  await forAll(5, [longTextOf(MAX_MESSAGE_BYTES, ...ESCAPES)], ({ text }) =>
    withoutHanging(() => harmless(text)),
  );
});

test('an escape sequence that never ends hangs nothing', () => {
  const text = `\x1b${'#;'.repeat(MAX_PROMPT_BYTES / 2 - 1)}`;
  for (const clean of [asPlainText, harmless])
    expect(withoutHanging(() => clean(text))).not.toContain('\x1b');
});

const NOTE = {
  argv: ['/bin/node', '/opt/job wire/jobwire.cjs'],
  ...{ url: 'mqtt://127.0.0.1:1883', prefix: 'jobwire', jobId: 'j1', attempt: 2, workdir: '/w' },
};
const NOTE_PIECES = [' emit --job a --attempt 1 ', ' --event completed --detail ', "'", ' ', '\n'];

test('the note is found again after any prompt, with any folder', () => {
  const prompt = fc.oneof(
    textOf(...NOTE_PIECES),
    mutated([withNote('Quoted', { ...NOTE, jobId: 'other' })]),
  );
  const folder = textOf("'", ' ', 'my work', '--job').map((name) => `/${name.toWellFormed()}`);
  return forAll(300, [prompt, folder], (text, workdir) => {
    const note = { ...NOTE, workdir };
    const typed = { ...note, workdir: /[\p{Cc}\u2028]/u.test(workdir) ? null : workdir };
    expect(findNote(withNote(text, note))).toEqual(typed);
    expect(findNote(reminder(note))).toEqual(typed);
  });
});

test.each([String.raw`/a\\b's`, String.raw`/a\"b's`])(
  'a note gives back the folder %s',
  (workdir) => {
    expect(findNote(withNote('Review', { ...NOTE, workdir }))?.workdir).toBe(workdir);
  },
);

test.each(['/a\nb', '/a\rb'])('a note does not name the folder %j wrongly', (workdir) => {
  expect(findNote(withNote('Review', { ...NOTE, workdir }))).toEqual({ ...NOTE, workdir: null });
});

test.each([
  "Don't run emit --job a --attempt 1 now --event completed --detail x",
  ' emit --job a --attempt 1 '.repeat(100_000),
])('what only looks like a note is none (%#)', (prompt) => {
  expect(withoutHanging(() => findNote(prompt))).toBeUndefined();
});

test('a damaged note is none, or names a job and an attempt', async () => {
  const line = reminder(NOTE).split('\n')[1];
  await forAll(500, [mutated([line])], (text) => {
    const { jobId, attempt } = findNote(text) ?? NOTE;
    expect([NAME_PATTERN.test(jobId), Number.isSafeInteger(attempt)]).toEqual([true, true]);
  });
  await forAll(8, [longTextOf(MAX_PROMPT_BYTES, ...NOTE_PIECES)], ({ text }) =>
    withoutHanging(() => findNote(text)),
  );
});

test('a review never passes without the word, or with a line that says FAIL', async () => {
  const pieces = ['PASS', 'Verdict:', 'not', ' ', '.', '\n', '*', '-'];
  await forAll(300, [textOf(...pieces), oddText], (review, wordless) => {
    expect([isPass(`${review}\nFAIL\n${review}`), isPass(wordless)]).toEqual([false, false]);
  });
  await forAll(8, [longTextOf(MAX_PROMPT_BYTES, ...pieces)], ({ text }) =>
    withoutHanging(() => isPass(text)),
  );
});
