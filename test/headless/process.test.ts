import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { startCommand } from '../../client/processes/command.ts';
import { Family } from '../../client/processes/family.ts';
import { readProcessTable, readPsTable } from '../../client/processes/process-table.ts';

const folder = mkdtempSync(join(tmpdir(), 'jobwire-process-'));
const watchdog = join(folder, 'watchdog.js');
const runner = [process.execPath, join(folder, 'runner.js'), watchdog];
const options = { watchdogArgv: [process.execPath, watchdog], graceMs: 200 };
const until = (check) => vi.waitFor(check, { timeout: 15_000, interval: 20 });
const alive = (pids) => pids.filter((pid) => readProcessTable().entry(pid)?.zombie === false);

/** Leaves one of each kind of stray, prints their pids and its own, then runs its argument. */
const BROOD = `
const { spawn, execSync } = require('node:child_process');
const quiet = '>/dev/null 2>&1 & echo $!';
const pids = [
  spawn('sleep', ['60']).pid,
  spawn('sleep', ['60'], { detached: true }).pid,
  +execSync('trap "" TERM; sleep 60 ' + quiet),
  +execSync('env -i sleep 60 ' + quiet),
  +execSync('sleep 60 ' + quiet, { detached: true }),
];
console.log(JSON.stringify([...pids, process.pid]));
if (process.argv[1] === 'exit') process.exit(3);
`;
const brood = (then = 'stay') => [process.execPath, '-e', BROOD, then];
const firstLine = async (stream) => JSON.parse(String((await once(stream, 'data'))[0]));

async function start(argv, more = {}) {
  const command = await startCommand(argv, { ...options, ...more });
  onTestFinished(async () => void (await command.stop()));
  return command;
}

beforeAll(() =>
  build({
    entryPoints: {
      watchdog: 'client/processes/watchdog.ts',
      runner: 'test/headless/runner.ts',
    },
    bundle: true,
    platform: 'node',
    outdir: folder,
  }),
);
afterAll(() => rmSync(folder, { recursive: true }));

test('passes arguments, output and the exit status through', async () => {
  const stderr = new PassThrough();
  const onStderr = vi.fn();
  const script = 'echo "$1" > /dev/stdout; echo oh > /dev/stderr; exit 7';
  const command = await start(['sh', '-c', script, 'sh', '$HOME; *'], { stderr, onStderr });
  expect(await command.exited).toEqual({ code: 7, signal: null, survivors: [] });
  expect(await text(command.stdout)).toBe('$HOME; *\n');
  expect([String(stderr.read()), String(onStderr.mock.calls[0][0])]).toEqual(['oh\n', 'oh\n']);
});

test('a command waits for its reader, and loses nothing', async () => {
  const done = join(folder, 'done');
  const command = await start(['sh', '-c', 'head -c 8000000 /dev/zero; touch "$0"', done]);
  await until(() => expect(command.stdout.writableNeedDrain).toBe(true));
  expect(existsSync(done)).toBe(false);
  expect((await text(command.stdout)).length).toBe(8_000_000);
});

test('forwards a signal', async () => {
  const command = await start(['sh', '-c', 'echo 1; exec sleep 60']);
  await firstLine(command.stdout);
  command.signal('SIGINT');
  expect((await command.exited).signal).toBe('SIGINT');
});

test('stopping leaves time to clean up', async () => {
  const script = 'trap "sleep 0.2 && exit 9" TERM; sleep 60 & echo 1; wait';
  const command = await start(['sh', '-c', script], { graceMs: 20_000 });
  await firstLine(command.stdout);
  expect((await command.stop()).code).toBe(9);
});

test('a normal end leaves no process', async () => {
  const command = await start(brood('exit'));
  const pids = await firstLine(command.stdout);
  expect((await command.exited).code).toBe(3);
  expect(alive(pids)).toEqual([]);
});

test('incident 46: a stop ends a run and the run inside it, and spares the one beside it', async () => {
  const [outer, beside] = await Promise.all([start([...runner, ...brood()]), start(brood())]);
  const [inner, others] = await Promise.all([firstLine(outer.stdout), firstLine(beside.stdout)]);
  expect(alive(inner)).toHaveLength(6);
  await outer.stop();
  expect([alive(inner), alive(others)]).toEqual([[], others]);
});

test.each([
  ['the runner', 1],
  ['its process group', -1],
])('SIGKILL to %s leaves no process', async (_, sign) => {
  const [node, ...args] = [...runner, ...brood()];
  const child = spawn(node, args, { detached: true });
  const pids = await firstLine(child.stdout);
  const table = readProcessTable();
  const children = table.pids.filter((pid) => table.entry(pid)?.parentPid === child.pid);
  expect([alive(pids).length, children.length]).toEqual([6, 2]);
  process.kill(sign * child.pid, 'SIGKILL');
  await until(() => expect(alive([...pids, ...children])).toEqual([]));
});

test('a run whose watchdog was killed is still cleaned up', async () => {
  const pidFile = join(folder, 'watchdog.pid');
  const watchdogArgv = ['sh', '-c', 'echo $$ > "$0"; exec "$@"', pidFile, ...options.watchdogArgv];
  const command = await start(brood(), { watchdogArgv });
  const pids = await firstLine(command.stdout);
  process.kill(Number(readFileSync(pidFile, 'utf8')), 'SIGKILL');
  await command.stop();
  expect(alive(pids)).toEqual([]);
});

test.runIf(process.platform === 'linux')(
  'output ends although a stranger holds the pipe',
  async () => {
    const command = await start(['sleep', '60']);
    const stranger = spawn('sh', ['-c', `exec 3>/proc/${command.pid}/fd/1; echo 1; exec sleep 60`]);
    onTestFinished(() => void stranger.kill());
    await firstLine(stranger.stdout);
    await command.stop();
    expect(await text(command.stdout)).toBe('');
    expect(alive([stranger.pid])).toHaveLength(1);
  },
);

test.runIf(process.platform === 'linux')('a command reads from a terminal', async () => {
  const line = `${runner.map((word) => `'${word}'`).join(' ')} sh -c 'test -t 0 && read x && echo "got $x"'`;
  const terminal = spawn('script', ['-qec', line, '/dev/null']);
  terminal.stdin.write('hello\n');
  expect(await text(terminal.stdout)).toContain('got hello');
});

test('what cannot start says why', async () => {
  const plain = join(folder, 'plain');
  writeFileSync(plain, '');
  await Promise.all([
    expect(start([join(folder, 'missing')])).rejects.toMatchObject({ code: 'CANNOT_RUN' }),
    expect(start([plain])).rejects.toThrow(/not an executable/),
    expect(start(['true'], { cwd: join(folder, 'missing') })).rejects.toThrow(
      /folder .* does not exist/,
    ),
    expect(start(['true'], { watchdogArgv: ['false'] })).rejects.toMatchObject({
      code: 'INTERNAL',
    }),
  ]);
});

test('a reused pid, and the session that it founds, are strangers', () => {
  const entry = (pid, parentPid, leaderPid, startedAt) => ({
    pid,
    parentPid,
    leaderPid,
    startedAt,
    zombie: false,
    hasVariable: () => false,
  });
  let entries = [entry(10, 2, 10, 100), entry(11, 10, 11, 101)];
  const family = new Family('A', 2, () => ({
    pids: entries.map(({ pid }) => pid),
    entry: (pid) => entries.find((each) => each.pid === pid),
  }));
  family.adopt(10, 100);
  expect(family.list()).toEqual([10, 11]);
  entries = [entry(10, 1, 10, 500), entry(12, 1, 10, 501), entry(13, 1, 11, 102)];
  expect(family.list()).toEqual([13]);
});

test('ps, as used without /proc, finds a marked process', async () => {
  const child = spawn('/bin/sh', ['-c', 'echo 1; read x'], { env: { JOBWIRE_RUN_AB12: '1' } });
  onTestFinished(() => void child.kill());
  await firstLine(child.stdout);
  expect(new Family('AB12', process.pid, readPsTable).list()).toEqual([child.pid]);
});
