import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { JsonDocument } from '../../agents-bridge/hooks/json-document.ts';
import { installHooks, settingsPath, uninstallHooks } from '../../agents-bridge/hooks/settings.ts';

let home;
let path;
beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), 'jobwire-hooks-'));
  path = join(home, '.claude/settings.json');
  mkdirSync(join(home, '.claude'));
});
afterEach(() => rmSync(home, { recursive: true }));

const install = ({ agent = 'claude', script = '/opt/jobwire.cjs', ...more }: any = {}) =>
  installHooks({
    agent,
    env: { HOME: home },
    hookArgv: ['/bin/node', script, 'hook', agent],
    emitArgv: ['/bin/node', script, 'emit'],
    ...more,
  });
const uninstall = (agent: any = 'claude') => uninstallHooks({ agent, env: { HOME: home } });
const read = (file = path) => readFileSync(file, 'utf8');
const settings = (file = path): any => new JsonDocument(read(file).replace('\uFEFF', '')).get([]);
const commands = (event) =>
  settings().hooks[event].flatMap(({ hooks }) => hooks.map(({ command }) => command));
const HOOK = '/bin/node /opt/jobwire.cjs hook claude';
const RULE = 'Bash(/bin/node /opt/jobwire.cjs emit *)';

const LIVED_IN = `// mine
{
    "model": "opus", // the big one
    "hooks": {
        "Stop": [
            { "hooks": [{ "type": "command", "command": "say done && /opt/jobwire hook claude" }] } // loud
        ]
        /* more later */
    },
    "permissions": { "allow": ["Bash(jobwire emit *)"], "deny": [] }
}
`;

test.each([
  ['claude', 'Stop', 10, 3600, { permissions: { allow: [RULE] } }],
  ['codex', 'Stop', 10, 3600, {}],
  ['qwen', 'Stop', 10_000, 3_600_000, { permissions: { allow: [RULE] } }],
  ['gemini', 'AfterAgent', 10_000, undefined, {}],
])(
  '%s gets hooks in its own units, and loses them again',
  async (agent, event, timeout, long, rest) => {
    const change = await install({ agent, permissionTimeoutMs: 3_600_000 });
    const { hooks, ...others } = JSON.parse(read(change.path));
    expect(hooks[event]).toEqual([
      { hooks: [{ type: 'command', command: HOOK.replace('claude', agent), timeout }] },
    ]);
    expect(hooks.PermissionRequest?.[0].hooks[0].timeout).toBe(long);
    expect(others).toEqual(rest);
    expect(read(change.path)).toBe(`${JSON.stringify({ hooks, ...others }, null, 2)}\n`);
    expect([change.file, change.allowRule.status]).toEqual([
      'created',
      agent === 'codex' ? 'not_needed' : 'installed',
    ]);
    expect(change.nextSteps[0]).toMatch(agent === 'codex' ? /trust/ : /Restart/);
    expect(await uninstall(agent)).toMatchObject({ file: 'deleted', events: change.events });
    expect((await uninstall(agent)).file).toBe('unchanged');
    expect(readdirSync(join(home, `.${agent}`), { recursive: true })).toEqual(
      agent === 'gemini' ? ['policies'] : [],
    );
  },
);

test("gemini's rule is a policy file of the user's, which follows the last install", async () => {
  const policy = join(home, '.gemini/policies/jobwire.toml');
  await install({ agent: 'gemini', script: '/old/jobwire.cjs' });
  await install({ agent: 'gemini' });
  const inProject = await install({ agent: 'gemini', projectDir: join(home, 'project') });
  expect(inProject.allowRule.status).toBe('not_possible');
  expect(read(policy).match(/^commandPrefix.*/gm)).toEqual([
    'commandPrefix = "/bin/node /opt/jobwire.cjs emit"',
  ]);
  expect((await install({ agent: 'gemini', emitArgv: undefined })).allowRule.status).toBe(
    'removed',
  );

  writeFileSync(policy, '# mine');
  await expect(install({ agent: 'gemini' })).rejects.toMatchObject({ code: 'BAD_SETTINGS' });
  await uninstall('gemini');
  expect(read(policy)).toBe('# mine');
});

test.each([
  ['claude', { CLAUDE_CONFIG_DIR: '/x' }, undefined, '/x/settings.json'],
  ['codex', { CODEX_HOME: '/x' }, undefined, '/x/hooks.json'],
  ['gemini', { GEMINI_CLI_HOME: '/x' }, undefined, '/x/.gemini/settings.json'],
  ['qwen', { QWEN_HOME: '~/x', HOME: '/h' }, undefined, '/h/x/settings.json'],
  ['claude', { CLAUDE_CONFIG_DIR: '/x' }, '/p', '/p/.claude/settings.local.json'],
])('%s with %j and project %s uses %s', (agent, env, projectDir, expected) => {
  expect(settingsPath({ agent, env, projectDir })).toBe(expected);
});

test.each([
  ['comments', LIVED_IN],
  ['a BOM and CRLF', `\uFEFF${LIVED_IN.replaceAll('\n', '\r\n')}`],
  ['tabs and trailing commas', '{\n\t"hooks": {\n\t\t"Stop": [{"hooks": []},],\n\t}, // end\n}'],
  ['one line', '{"a":1,"permissions":{"allow":["x"]}}'],
  ['empty lists', '{\n  "hooks": { },\n  "permissions": {\n    "allow": [\n    ]\n  }\n}\n'],
  ['only a comment inside', '{ // none yet\n}'],
  ['an empty object', '{}\n'],
])('a file with %s survives installing twice, a move and uninstalling', async (_, original) => {
  writeFileSync(path, original);
  await install({ script: "/old place/it's/jobwire.cjs" });
  expect((await install()).file).toBe('updated');
  expect(await install()).toMatchObject({ file: 'unchanged', nextSteps: [] });
  expect([commands('Stop').at(-1), settings().permissions.allow.at(-1)]).toEqual([HOOK, RULE]);
  expect(read()).not.toContain('old place');
  expect(/[^\r]\n/.test(read())).toBe(/[^\r]\n/.test(original));
  await uninstall();
  expect(read()).toBe(original);
  expect(readdirSync(join(home, '.claude'))).toEqual(['settings.json']);
});

test.each(['', '\n', '// nothing yet'])(
  'a file that holds only %j is taken as empty',
  async (original) => {
    writeFileSync(path, original);
    expect((await uninstall()).file).toBe('unchanged');
    await install();
    expect([read().startsWith(original), commands('Stop')]).toEqual([true, [HOOK]]);
  },
);

test('what the user adds beside our entries stays', async () => {
  await install();
  const edited = settings();
  edited.hooks.Stop[0].hooks.push({ command: 'mine' });
  writeFileSync(path, JSON.stringify({ ...edited, model: 'opus' }));
  await uninstall();
  expect(settings()).toEqual({
    hooks: { Stop: [{ hooks: [{ command: 'mine' }] }] },
    model: 'opus',
  });
});

test('a link stays a link, even a dangling one, and the mode is kept', async () => {
  symlinkSync('../dotfile.json', path);
  await install();
  chmodSync(path, 0o640);
  await install({ script: '/new/jobwire' });
  expect([lstatSync(path).isSymbolicLink(), statSync(path).mode & 0o777]).toEqual([true, 0o640]);
  expect(read(join(home, 'dotfile.json'))).toContain('/new/jobwire');
});

test('a shell reads the hook back as the same words', async () => {
  const script = `/a b/it's "$HOME" *;/jobwire.cjs`;
  const { allowRule } = await install({ script, hookArgv: ['printf', '%s|', script, 'hook'] });
  expect(execFileSync('sh', ['-c', commands('Stop')[0]], { encoding: 'utf8' })).toBe(
    `${script}|hook|`,
  );
  expect([allowRule.status, settings().permissions]).toEqual(['not_possible', undefined]);
});

test.each([
  ['{\n"a": 1\n"b": 2}', /not valid JSON.*line 3, column 1/],
  ['[]', /top level should be an object/],
  ['{"hooks": {"Stop": {}}}', /"hooks.Stop" should be a list/],
  ['{"permissions": null}', /"permissions" should be an object/],
  [Buffer.from('{"a": "é"}', 'latin1'), /UTF-8/],
])('a broken file is named and left alone: %s', async (content, message) => {
  writeFileSync(path, content);
  await expect(install()).rejects.toMatchObject({
    code: 'BAD_SETTINGS',
    message: expect.stringMatching(message),
  });
  expect(readFileSync(path)).toEqual(Buffer.from(content));
});

test('a hook that could not be found again is refused, and a switch that defeats hooks is named', async () => {
  await expect(install({ script: '/opt/other.js' })).rejects.toMatchObject({
    code: 'BAD_SETTINGS',
  });
  writeFileSync(path, '{"disableAllHooks": true}');
  expect((await install()).nextSteps.join()).toContain('disableAllHooks');
});
