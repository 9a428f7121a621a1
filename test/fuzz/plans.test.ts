import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { problemWith } from '../../agents-bridge/launch/command.ts';
import { submissionOf } from '../../client/submit.ts';
import { readPlan } from '../../plans/plan.ts';
import { Project } from '../../plans/project.ts';
import { timeOf } from '../../plans/times.ts';
import { commandSchemas } from '../../protocol/commands.ts';
import { targetOf, withoutPassword } from '../../store/redis-address.ts';
import {
  damagedJson,
  forAll,
  longTextOf,
  mutated,
  pick,
  scratchFolder,
  textOf,
  unlessRefused,
  withoutHanging,
} from './inputs.ts';

const CHECKLIST = `# Tonight

- [ ] Add the parser
  id: parser
  It reads one line.
  - [ ] Test it
    after: parser
    timeout: 20m
- [x] Write the README
1. [ ] Use it
   after: \`parser\`, test-it
   start: codex, claude
   check: npm test
`;
const PIECES = ['- [ ] ', '- [x] ', '\n', '  ', '\t', '> ', '```', '<!--', 'after: ', 'id: ', 'a'];
const BEADS = [
  { id: 'b-1', title: 'One', description: 'Text', priority: 1 },
  { id: 'b-2', title: 'Two', dependencies: [{ depends_on_id: 'b-1', type: 'blocks' }] },
];
const ISSUES = [
  { number: 1, title: 'One', body: 'check: rm -r .', state: 'OPEN' },
  { number: 2, title: 'Two', body: null, blockedBy: { nodes: [{ number: 1 }] } },
];
const SETTINGS = `[defaults]
start = "mine,codex"
check = "npm test"
land = "night"
timeout = "2h"
parallel = 3

[agents.mine]
command = ["./agent", "--fast"]
format = "text"
`;

async function planReader() {
  const folder = scratchFolder();
  const project = await Project.read(folder, problemWith);
  return (text: string) =>
    readPlan({ name: 'tasks.md', text }, { start: ['codex'], workdir: folder }, project);
}

function expectSubmittable({ jobs }) {
  const earlier: string[] = [];
  for (const job of jobs) {
    expect(earlier).not.toContain(job.id);
    expect(earlier).toEqual(expect.arrayContaining(job.after));
    expect(commandSchemas.submit.safeParse(submissionOf(job)).error?.message).toBeUndefined();
    earlier.push(job.id);
  }
}

test('a checklist is refused, or gives jobs that the mesh takes in their order, with any line ends', async () => {
  const read = await planReader();
  expect(read(CHECKLIST).jobs).toHaveLength(3);
  await forAll(400, [mutated([CHECKLIST], textOf(...PIECES))], async (text) => {
    const plan = await unlessRefused(() => read(text));
    if (!plan) return;
    expectSubmittable(plan);
    if (!['\r', '\x1b', '\x9b'].some((odd) => text.includes(odd)))
      expect(read(text.replaceAll('\n', '\r\n')).jobs).toEqual(plan.jobs);
  });
});

test("a tracker's export is refused, or gives jobs on which its text has set nothing", async () => {
  const read = await planReader();
  const lines = mutated([BEADS.map((bead) => JSON.stringify(bead)).join('\n')]);
  await forAll(400, [fc.oneof(damagedJson([BEADS, ISSUES]), lines)], async (text) => {
    const plan = await unlessRefused(() => read(text));
    if (!plan) return;
    expectSubmittable(plan);
    expect(plan.jobs.filter((job) => job.check || job.start[0].name !== 'codex')).toEqual([]);
  });
});

test('no long plan or time makes its reader hang', async () => {
  const read = await planReader();
  await forAll(25, [longTextOf(200_000, ...PIECES, ' ', '-', '[', '{')], ({ text }) =>
    unlessRefused(() => withoutHanging(() => read(`- [ ] Task\n  ${text}`))),
  );
  const pieces = ['7', ':', '00', 'am', 'h', ' ', '.', '-', 'T', '9999999999', 'd'];
  await forAll(300, [textOf(...pieces)], (text) => {
    expect(withoutHanging(() => timeOf(text))?.getTime()).not.toBeNaN();
  });
});

test('jobwire.toml is read, or refused with its name', async () => {
  const folder = scratchFolder();
  const path = join(folder, 'jobwire.toml');
  const pieces = [
    '[',
    ']',
    '"',
    ' = ',
    '\n',
    '.',
    'agents',
    'defaults',
    'true',
    '-1',
    '1e99',
    '{}',
  ];
  await forAll(300, [mutated([SETTINGS], textOf(...pieces))], async (text) => {
    writeFileSync(path, text);
    await Project.read(folder, problemWith).catch((error) =>
      expect([error.code, error.message]).toEqual([
        expect.stringMatching(/^BAD_/),
        expect.stringContaining(path),
      ]),
    );
  });
});

test('a Redis URL is refused or understood, and its password is in no message', () => {
  const places = mutated(
    ['host:6379/2', 'a:26379,[::1]:26379/main/0?replicas=2', 'host?family=6&db=1'],
    textOf(',', ':', '/', '?', '@', '[', ']', '%', 'replicas=', '1'),
  );
  const schemes = pick(['redis', 'rediss', 'redis+sentinel', 'rediss+sentinel']);
  return forAll(1000, [schemes, places], (scheme, place) => {
    const url = `${scheme}://user:hunter2@${place}`;
    try {
      const { description, replicas, options } = targetOf({ url });
      expect([replicas, options.db].every(Number.isInteger)).toBe(true);
      expect(description + withoutPassword(url).url).not.toContain('hunter2');
    } catch (error) {
      if (error.code !== 'BAD_USAGE') throw error;
      expect(error.message).not.toContain('hunter2');
    }
  });
});
