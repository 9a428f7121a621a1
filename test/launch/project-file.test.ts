import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readProject } from '../../cli/flags/project.ts';

function projectWith(content: string | Buffer) {
  const root = mkdtempSync(join(tmpdir(), 'jw-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  execFileSync('git', ['init', '--quiet', root], { env: { PATH: process.env.PATH, HOME: root } });
  mkdirSync(join(root, 'src'));
  writeFileSync(join(root, 'jobwire.toml'), content);
  return { root, read: () => readProject(join(root, 'src')) };
}

const CLEAN =
  '[agents.claude]\nargs = ["--model", "é"]\n\n[agents.mine]\ncommand = ["./agent.sh", "./x"]\n';

test.each([
  ['clean', CLEAN],
  ['with CRLF and a byte order mark', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ['as UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
  ['with no last newline', CLEAN.trimEnd()],
])('the file at the root of the repository is read, %s', async (_name, content) => {
  const { root, read } = projectWith(content);
  const project = await read();
  expect(['claude', 'mine', 'codex'].map((name) => project.agent(name))).toEqual([
    { name: 'claude', args: ['--model', 'é'] },
    { name: 'mine', command: [join(root, 'agent.sh'), './x'] },
    { name: 'codex' },
  ]);
  expect(() => project.agent('cluade')).toThrow(
    /No agent is called "cluade". Use one of claude, .*That file has: claude, mine/,
  );
});

// Codex's sandbox makes an empty one in each folder that it may write to, /tmp among them.
test('an empty .git makes no repository, in one or outside', async () => {
  const { root, read } = projectWith(CLEAN);
  mkdirSync(join(root, 'src/.git'));
  expect((await read()).root).toBe(root);

  for (const folder of ['.git', 'src/.git']) rmSync(join(root, folder), { recursive: true });
  mkdirSync(join(root, '.git'));
  expect((await read()).root).toBe(join(root, 'src'));
});

test.each([
  ['[agents.a]\ncommand = ["x"\nargs = []', /line 3: .*Correct the TOML/],
  [
    '# Agents\n\n[agents.a]\ncommand = "python3 agent.py"',
    /line 4: agents.a.command must be a list of words/,
  ],
  [
    '[agents.a]\ncommand = [\n  "x",\n]\narg = ["y"]',
    /line 5: agents.a.arg is no setting. There are: command, args/,
  ],
  ['[agents.a]\n\ncommand = [\n  "x",\n  3,\n]', /line 3: agents.a.command.1 must be text/],
  ['\n[agent.a]\ncommand = ["x"]', /line 2: agent is no setting/],
  ['\n\n[agents."a b"]', /line 3: agents.a b must be up to 64/],
  ['\n[agents.a]\nargs = []', /line 2: No agent is called "a"/],
  ['[agents.a]\ncommand = ["x"]\nformat = "json"', /line 3: No format is called "json"/],
  ['[agents.claude]\nformat = "acp"', /line 2: claude does not print "acp"/],
  ['[defaults]\ntimeout.hours = 2', /line 2: defaults.timeout must be .*, in quotes/],
  ['[defaults]\nstop-at = [{ hour = 7 }]', /line 2: defaults.stop-at must be .*, in quotes/],
  ['#'.repeat(40_000), /over the limit of 32 KiB/],
])('a fault is told with its file and line: %#', async (content, message) => {
  const { root, read } = projectWith(content);
  await expect(read()).rejects.toThrow(message);
  await expect(read()).rejects.toThrow(join(root, 'jobwire.toml'));
});
