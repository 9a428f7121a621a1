import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { commandSchemas } from '../../protocol/commands.ts';
import { decide } from '../../registry/rules/decide.ts';
import { digestOfCommand, withoutDefaults } from '../../registry/rules/keys.ts';
import { MOVES, PHASES } from '../../registry/rules/phases.ts';
import { Story } from './given.ts';

const PAGE = readFileSync(
  new URL('../../docs/internals/life-cycle.md', import.meta.url),
  'utf8',
).replace(/ +\|/g, ' |');
const moves = Object.entries(MOVES);

test('the diagram in the docs has exactly the moves of the table', () => {
  const groups = Object.fromEntries(
    [...PAGE.matchAll(/^ +state "[^"]*: ([^"]+)" as (\w+)$/gm)].map(([, phases, name]) => [
      name,
      phases.split(', '),
    ]),
  );
  const drawn = [...PAGE.matchAll(/^ +(\w+) --> (\w+): (\w+)$/gm)].flatMap(([, from, to, event]) =>
    (groups[from] ?? [from]).map((phase) => `${phase} ${event} ${to}`),
  );
  const real = moves.flatMap(([event, { from, to }]) =>
    from.map((phase) => `${phase} ${event} ${to}`),
  );
  expect(drawn.sort()).toEqual(real.sort());
});

test('the docs give each phase its clocks and what it waits for', () => {
  for (const [phase, { clocks, waitsFor }] of Object.entries(PHASES))
    expect(PAGE).toContain(`| \`${phase}\` | ${waitsFor} | ${clocks.join(', ') || 'none'} |`);
});

test('every phase can be reached, and every phase but final can end', () => {
  const phases = Object.keys(PHASES);
  expect(new Set(moves.map(([, { to }]) => to))).toEqual(new Set(phases));
  expect([...MOVES.ended.from, 'final'].sort()).toEqual(phases.sort());
});

test('a move that is not in the table throws, and so does a broken invariant', () => {
  const { job, now } = Story.waiting();
  expect(() => decide(job, now, { type: 'reopened' })).toThrow('cannot move a job that is waiting');
  expect(() => decide(job, now, { type: 'pane_left' })).toThrow('a job in a queue has a pane');
});

test("J13: a later field with a default leaves a command's digest as it is", () => {
  const { submit } = commandSchemas;
  const loop = submit.shape.loop
    .unwrap()
    .extend({ patience: z.int().default(5) })
    .optional();
  const later = submit.extend({
    loop,
    fixes: z.int().default(2),
    protect: z.array(z.string()).default([]),
  });
  const given = { prompt: 'p', loop: {} };
  const counted = (schema, body) => JSON.stringify(withoutDefaults(schema, schema.parse(body)));
  expect(counted(later, given)).toBe(JSON.stringify(submit.parse(given)));
  expect(counted(later, { ...given, fixes: 3 })).not.toBe(counted(later, given));
  // As format 1 stored it.
  expect(digestOfCommand('submit', submit.parse(given))).toBe(
    'nQDLvygvN5Lc-hs5j2txBrE2CskekDW25f16vAMuBW0',
  );
});
