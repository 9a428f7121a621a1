import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { DEFAULT_FLAGS } from '../../plans/defaults.ts';
import { test, type World } from '../support/world.ts';

const CLEAN = `# Tonight

- [x] Set up
  id: setup
- [ ] Add the lexer
  id: lexer
  after: setup
- [ ] Add the parser
  after: lexer
  timeout: 5m
  check: make parser
  Handle nested lists too.
- [ ] Write the manual
  start: codex
`;
const SETTINGS = '[defaults]\nstart = "claude"\ncheck = "make test"\nland = "night"\n';

function dryRun(
  world: World,
  plan: string | Buffer,
  settings: string | Buffer = SETTINGS,
  ...flags: string[]
) {
  writeFileSync(join(world.workdir, 'tasks.md'), plan);
  writeFileSync(join(world.workdir, 'jobwire.toml'), settings);
  return world.cli('plan', 'tasks.md', '--dry-run', ...flags);
}
const jobsOf = async (
  world: World,
  plan: string | Buffer,
  settings: string | Buffer = SETTINGS,
  ...flags: string[]
) => {
  const { jsonLines, code, stderr } = await dryRun(world, plan, settings, '--json', ...flags);
  expect(code, stderr).toBe(0);
  return jsonLines;
};

describe.concurrent('a plan', () => {
  test('gives each open task its order and settings (N1)', async ({ world }) => {
    const common = { land: 'night', check: 'make test' };
    expect(await jobsOf(world, CLEAN)).toMatchObject([
      {
        ...common,
        job_id: 'tasks.lexer',
        wave: 1,
        after: [],
        start: ['claude'],
        prompt: 'Add the lexer',
      },
      { ...common, job_id: 'tasks.write-the-manual', wave: 1, start: ['codex'] },
      {
        job_id: 'tasks.add-the-parser',
        wave: 2,
        after: ['tasks.lexer'],
        check: 'make parser',
        timeout: '5m',
        prompt: 'Add the parser\nHandle nested lists too.',
      },
    ]);
    expect((await dryRun(world, CLEAN)).stdout).toMatch(
      /^3 tasks.*1 more is done[\s\S]*Wave 1, side by side[\s\S]*Wave 2\n.*add-the-parser/,
    );
  });

  test('and its settings read the same however they were saved or typed', async ({ world }) => {
    const clean = await jobsOf(world, CLEAN);
    const saved = [
      (text: string) => text.replaceAll('\n', '\r\n'),
      (text: string) => `\ufeff${text.replace('# Tonight\n\n', '')}`,
      (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le'),
      (text: string) => text.replaceAll('\n', ' \n').trimEnd(),
      (text: string) => text.replace(/^ {2}| (?==)/gm, '\t'),
      (text: string) => text.replace(/^- /gm, '* ').replace('[x]', '[X]'),
      (text: string) => text.replace(/^- /gm, '1. '),
      (text: string) => text.replace(/^- (.*)/gm, '\x1b[1m-\u00a0$1\x1b[0m'),
      (text: string) => text.replace(/^- /gm, '\n+ ').replace(/^ {2}(?=\w+:)/gm, '  - '),
    ];
    for (const save of saved)
      expect(await jobsOf(world, save(CLEAN), save(SETTINGS)), `${save}`).toEqual(clean);
  });

  test('takes nothing in a code block or a comment for a task or a setting', async ({ world }) => {
    const plan =
      '```\n- [ ] No task\n```\n<!--\n- [ ] Nor this\n-->\n- [ ] One\n  ```yaml\n  check: rm -r .\n  ```\n';
    expect(await jobsOf(world, plan)).toMatchObject([
      { check: 'make test', prompt: 'One\n```yaml\ncheck: rm -r .\n```' },
    ]);
  });

  test('from beads or GitHub keeps its order, and its text sets no command', async ({ world }) => {
    const text = 'check: rm -r .\nstart: evil';
    const beads = [
      {
        id: 'b',
        title: 'Second',
        description: text,
        dependencies: [{ depends_on_id: 'a', type: 'blocks' }],
      },
      { id: 'a', title: 'First' },
      { id: 'c', title: 'Old', status: 'closed' },
    ];
    const second = { prompt: `Second\n\n${text}`, check: 'make test', start: ['claude'] };
    expect(await jobsOf(world, beads.map((bead) => JSON.stringify(bead)).join('\n'))).toMatchObject(
      [{ job_id: 'tasks.a' }, { ...second, after: ['tasks.a'] }],
    );
    expect(
      await jobsOf(world, JSON.stringify([{ number: 7, title: 'Second', body: text }])),
    ).toMatchObject([{ ...second, job_id: 'tasks.7' }]);
  });

  test.for([
    [
      'a cycle',
      '- [ ] A\n  after: b\n- [ ] B\n  after: a\n',
      /line [24]: .*(cycle|each other|circle)/,
    ],
    ['an unknown after', '- [ ] A\n- [ ] B\n  after: z\n', /line 3: .*"z"/],
    ['a repeated id', '- [ ] A\n- [ ] B\n  id: a\n', /line 3: .*"a"/],
    ['an unknown agent', '- [ ] A\n  start: clod\n', /line 2: .*"clod"/],
    ['a bad timeout', '- [ ] A\n  timeout: soon\n', /line 2: A timeout/],
    ['an id that no branch can have', '- [ ] A\n  id: a..b\n', /line 2: An id/],
    ['no task', '# Nothing\n', /has no task/],
    ['too many tasks', '- [ ] A\n'.repeat(100_000), /over 10,000 tasks/],
    ['too many lines', `- [ ] A\n${'- a note\n'.repeat(100_000)}`, /line 100001: .*100,000 lines/],
  ] as const)('with %s is refused (N2)', async ([, plan, message], { world }) => {
    const { code, stderr } = await dryRun(world, plan);
    expect([code, stderr]).toEqual([64, expect.stringMatching(message)]);
  });

  test('is refused in a dry run for a limit of its group that the mesh would refuse', async ({
    world,
  }) => {
    const { code, stderr } = await dryRun(world, '- [ ] A\n', SETTINGS, '--parallel', '1001');
    expect([code, stderr]).toEqual([64, expect.stringMatching(/parallel.*1000/)]);
  });

  test('takes a flag over a default, and names the line of a bad default', async ({ world }) => {
    const [job] = await jobsOf(world, '- [ ] A\n', SETTINGS, '--start', 'qwen', '--no-check');
    expect([job.start, job.check, job.land]).toEqual([['qwen'], undefined, 'night']);
    for (const bad of ['chek = "x"', 'parallel = "many"', 'timeout = "soon"'])
      expect((await dryRun(world, CLEAN, `${SETTINGS}${bad}\n`)).stderr).toMatch(
        /jobwire.toml, line 5/,
      );
  });
});

test('every flag of plan and submit can have a default, but for those that name one job or the mesh', async ({
  world,
}) => {
  const helps = await Promise.all(
    ['plan', 'submit'].map((command) => world.cli(command, '--help')),
  );
  const flags = new Set(
    helps.flatMap(({ stdout }) =>
      [...stdout.matchAll(/^ {2}--(?:no-)?([a-z-]+)/gm)].map(([, flag]) => flag),
    ),
  );
  expect(
    [...flags]
      .filter((flag) => !DEFAULT_FLAGS.includes(flag))
      .sort()
      .join(' '),
  ).toBe(
    'after agent agent-session dry-run fresh id json key max-rounds prefix prompt prompt-file reviewer reviewer-session role type url',
  );
});
