import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { parse as parseJson } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { afterEach, expect, test, vi } from 'vitest';
import { HOOK_AGENTS } from '../../agents-bridge/hooks/agents.ts';
import { installHooks, settingsPath, uninstallHooks } from '../../agents-bridge/hooks/settings.ts';
import { Markers } from '../../agents-bridge/panes/markers.ts';
import { install, uninstall } from '../../cli/commands/mcp/install.ts';
import { readRecord } from '../../cli/parts/running-mesh.ts';
import { givenLogin } from '../../client/logins.ts';
import { addressOf } from '../../client/settings.ts';
import { postAnswers, readAnswers } from '../../client/spool/answers.ts';
import { Collector } from '../../client/spool/collector.ts';
import { makeFolder } from '../../client/spool/spool.ts';
import { APPROVAL_STATUSES } from '../../protocol/approvals.ts';
import { checkReport } from '../../protocol/journal.ts';
import { Topics } from '../../protocol/topics.ts';
import {
  damagedJson,
  forAll,
  mutated,
  oddText,
  pick,
  scratchFolder,
  unlessRefused,
} from './inputs.ts';

// Syncing a file that is thrown away a moment later would be most of these tests' time.
vi.mock('write-file-atomic', async (original) => {
  const { default: write } = await original<any>();
  return { default: (path, text) => write(path, text, { fsync: false }) };
});
afterEach(() => vi.unstubAllEnvs());

test('a spool file is sent with its meaning and removed, or is sent as it is and kept', () => {
  const workdir = scratchFolder();
  const report = { event: 'completed', id: 'r1', attempt: 1, detail: 'Done', data: { files: [3] } };
  return forAll(150, [fc.oneof(damagedJson([report]), fc.uint8Array())], async (content) => {
    const [folder, bytes] = [makeFolder(workdir, 'spool'), Buffer.from(content)];
    writeFileSync(join(folder, 'a+1+x.json'), bytes);
    const sent: Buffer[] = [];
    const publish = async (_topic, payload) => void sent.push(Buffer.from(payload));
    const collector = new Collector({ topics: new Topics('jobwire'), publish });
    collector.watch(workdir, 'a');
    await collector.collect();
    await collector.collect();
    const { value }: any = checkReport(bytes, 'a');
    if (value) {
      const wanted = { ...JSON.parse(JSON.stringify(value)), spool_age_ms: expect.any(Number) };
      expect(sent.map((payload) => checkReport(payload, 'a'))).toEqual([{ value: wanted }]);
    } else expect(sent).toEqual([bytes]);
    expect(readdirSync(folder)).toEqual(value ? [] : ['a+1+x.json.rejected']);
    rmSync(folder, { recursive: true });
  });
});

test('answers come back as they were posted, and damaged ones are sound or none', async () => {
  const workdir = scratchFolder();
  const path = join(makeFolder(workdir, 'jobs'), 'a+answers.json');
  const approvals = [{ request_id: 'a.1', job_id: 'a', detail: 'Push?', status: 'denied' }];
  const answers: any = { attempt: 1, final: false, approvals };
  postAnswers(workdir, 'a', answers);
  expect(readAnswers(workdir, 'a')).toEqual(answers);
  await forAll(150, [damagedJson([answers])], (text) => {
    writeFileSync(path, text);
    const statuses = (readAnswers(workdir, 'a') ?? answers).approvals.map(({ status }) => status);
    expect(APPROVAL_STATUSES).toEqual(expect.arrayContaining(statuses));
  });
});

test('answers without a list or a status, or a FIFO in their place, are none', () => {
  const workdir = scratchFolder();
  const folder = makeFolder(workdir, 'jobs');
  writeFileSync(join(folder, 'a+answers.json'), '{}');
  writeFileSync(join(folder, 'b+answers.json'), '{"approvals":[{"request_id":"b.1"}]}');
  execFileSync('mkfifo', [join(folder, 'c+answers.json')]);
  for (const id of 'abc') expect(readAnswers(workdir, id)).toBeUndefined();
});

test('a damaged marker never frees a claim whose prompt was typed', () => {
  const folder = scratchFolder();
  const markers = new Markers(folder, 'run');
  const [order, typing]: any = [
    { job_id: 'a', rank: 1 },
    { id: 1, run: 'run' },
  ];
  const sound = JSON.stringify({ typed: true, baseline: ['abc.0'] });
  const torn = fc.nat(sound.length).map((length) => sound.slice(0, length));
  markers.create(order, typing, { typed: false, baseline: [] });
  expect(markers.revoke(order, typing)).toBe(true);
  const path = join(folder, 'run', readdirSync(join(folder, 'run'))[0]);
  return forAll(150, [fc.oneof(torn, mutated([sound]))], (text) => {
    writeFileSync(path, text);
    expect(markers.revoke(order, typing)).toBe(false);
  });
});

test('a damaged run record is none, or names one process and a port on loopback', () => {
  const home = scratchFolder();
  vi.stubEnv('JOBWIRE_HOME', home);
  const record = { pid: 7, url: 'mqtt://a', dashboard_url: 'http://127.0.0.1:7883', secret: 's' };
  return forAll(200, [damagedJson([record])], (text) => {
    writeFileSync(join(home, 'running.json'), text);
    const { pid, dashboard_url } = readRecord() ?? record;
    expect(Number.isInteger(pid) && pid > 0).toBe(true);
    expect(URL.parse(dashboard_url)?.hostname ?? '127.0.0.1').toBe('127.0.0.1');
  });
});

function scratchHome() {
  const home = scratchFolder();
  vi.stubEnv('HOME', home);
  for (const name of ['CLAUDE_CONFIG_DIR', 'CODEX_HOME', 'GEMINI_CLI_HOME', 'QWEN_HOME'])
    vi.stubEnv(name, undefined);
  return home;
}

/** Gives the file's text after the edit, or undefined if that was refused and changed nothing. */
async function afterEdit(path: string, edit: () => Promise<unknown>) {
  const before = readFileSync(path, 'utf8');
  const done = await unlessRefused(edit);
  if (done) return readFileSync(path, 'utf8');
  expect(readFileSync(path, 'utf8')).toBe(before);
}

function startWith(path: string, text: string) {
  rmSync(dirname(path), { recursive: true, force: true });
  mkdirSync(dirname(path));
  writeFileSync(path, text);
}

const SETTINGS = {
  model: 'é完',
  permissions: { allow: ['Bash(ls *)'], deny: [] },
  hooks: { Stop: [{ hooks: [{ type: 'command', command: 'say done' }] }], SessionEnd: [] },
  mcpServers: { other: { command: 'other', args: [] } },
};
const GAPS = ['', '', '', ' ', '\n', '\r\n', '\n\t', '/* mine */', '// mine\n', '\n  // mine\r\n'];

/** Settings with any of their parts, and with blanks, comments and last commas anywhere. */
const soundJson = fc
  .tuple(
    fc.subarray(Object.entries(SETTINGS)),
    fc.array(pick(GAPS), { minLength: 1 }),
    pick(['', ',']),
    pick(['', '\uFEFF']),
  )
  .map(([parts, gaps, comma, mark]) => {
    let at = 0;
    const text = JSON.stringify(Object.fromEntries(parts))
      .replace(/(?<![[{])(?=[\]}])/g, comma)
      .replace(/^|(?<=[[\]{},:])|(?=[\]},])/g, () => gaps[at++ % gaps.length]);
    return mark + text;
  });

const settingsIn = (text: string) => parseJson(text.replace(/^\uFEFF/, '')) ?? {};
const commentsIn = (text: string) => text.split('mine').length;

function jsonEditors(agent) {
  const target = { agent, env: process.env };
  const [hookArgv, emitArgv] = [
    ['/opt/jobwire', 'hook', agent],
    ['/opt/jobwire', 'emit'],
  ];
  return {
    hooks: [() => installHooks({ ...target, hookArgv, emitArgv }), () => uninstallHooks(target)],
    mcp: [() => install(agent, {}, []), () => uninstall(agent)],
  };
}

const jsonEdit = pick([...HOOK_AGENTS.map((agent) => [agent, 'hooks']), ['qwen', 'mcp']]);

test('installing into JSON settings keeps all that is there, and uninstalling undoes it', () => {
  scratchHome();
  return forAll(25, [jsonEdit, soundJson], async ([agent, what], text) => {
    const [path, [add, remove]] = [
      settingsPath({ agent, env: process.env }),
      jsonEditors(agent)[what],
    ];
    startWith(path, text);
    const added: any = await afterEdit(path, add);
    expect(JSON.stringify(settingsIn(added))).toContain('jobwire');
    expect(commentsIn(added)).toBe(commentsIn(text));
    expect(await afterEdit(path, add)).toBe(added);
    const removed: any = await afterEdit(path, remove);
    expect([settingsIn(removed), commentsIn(removed)]).toEqual([
      settingsIn(text),
      commentsIn(text),
    ]);
  });
});

test('damaged JSON settings are left untouched, or lose nothing', () => {
  scratchHome();
  const deep = pick([100, 2000, 4000, 50_000]).map(
    (depth) => `{"hooks":{"Stop":${'['.repeat(depth)}${']'.repeat(depth)}}}`,
  );
  const texts = fc.oneof({ arbitrary: damagedJson([SETTINGS]), weight: 15 }, deep);
  return forAll(50, [jsonEdit, texts], async ([agent, what], text) => {
    const [path, [add, remove]] = [
      settingsPath({ agent, env: process.env }),
      jsonEditors(agent)[what],
    ];
    startWith(path, text);
    const before = readFileSync(path, 'utf8');
    if ((await afterEdit(path, add)) === undefined) return;
    const squeezed = (json) => json.replace(/\s/g, '').replace(/^{}$/, '');
    expect(squeezed(await afterEdit(path, remove))).toBe(squeezed(before));
  });
});

test.each([300, 2000, 4000])('settings that nest %i deep are refused by name', async (depth) => {
  const path = join(scratchHome(), '.qwen/settings.json');
  startWith(path, `{"mine":${'['.repeat(depth)}${']'.repeat(depth)}}`);
  await expect(install('qwen', {}, [])).rejects.toThrow(`Cannot use ${path}`);
});

const TOML_LINES = [
  ...[
    'model = "é完" # mine',
    '# mine',
    '',
    'when = 2030-01-01T00:00:00Z',
    'big = 9007199254740993',
  ],
  ...['ratio = nan', 'rows = [\n  ["a"],\n  [1.0],\n]', 'text = """\n[mcp_servers.jobwire]\n"""'],
  ...['[mcp_servers]', '[mcp_servers.other]\ncommand = "x"', '[mcp_servers."jobwire 2"]'],
  ...['[[profiles]]', '[projects."/a.b"]', 'mcp_servers.dotted.command = "x"'],
];

test('installing into TOML settings keeps every line, or leaves the file untouched', () => {
  const path = join(scratchHome(), '.codex/config.toml');
  const sound = fc
    .tuple(fc.shuffledSubarray(TOML_LINES), pick(['\n', '\r\n']), pick(['', '\uFEFF']))
    .map(([lines, end, mark]) => `${mark}# mine\n${lines.join('\n')}\n`.replaceAll('\n', end));
  const damaged = mutated([`${TOML_LINES.slice(0, 7).join('\n')}\n`], oddText);
  return forAll(100, [fc.oneof(sound, damaged)], async (text) => {
    startWith(path, text);
    const before = readFileSync(path, 'utf8');
    const added = await afterEdit(path, () => install('codex', {}, []));
    if (added === undefined) return;
    const { mcp_servers }: any = parseToml(added.replace(/^\uFEFF/, ''), {
      integersAsBigInt: true,
    });
    expect([added.startsWith(before), mcp_servers.jobwire.args.at(-1)]).toEqual([true, 'mcp']);
    expect((await afterEdit(path, () => uninstall('codex')))?.trimEnd()).toBe(before.trimEnd());
  });
});

test('TOML that cannot be read is refused with its line', async () => {
  startWith(join(scratchHome(), '.codex/config.toml'), '# mine\nmodel\u00a0= "a"\n');
  await expect(install('codex', {}, [])).rejects.toThrow('(line 2: ');
});

test('a token file may have a mark and blanks, and one with no token is refused', () => {
  const path = join(scratchFolder(), 'token');
  vi.stubEnv('JOBWIRE_TOKEN_FILE', path);
  const loginWith = (text: string) => {
    writeFileSync(path, text);
    return givenLogin({}, addressOf({}));
  };
  expect(loginWith('\uFEFFsecret \r\n\r\n')?.password).toBe('secret');
  for (const text of ['', '\n']) expect(() => loginWith(text)).toThrow(`${path} (it is empty)`);
});
