import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { join as quote } from 'shlex';
import { describe, expect } from 'vitest';
import { openSpool } from '../../client/spool/spool.ts';
import { until } from '../support/processes.ts';
import { test, type World } from '../support/world.ts';

const CAN_UNSHARE = spawnSync('unshare', ['--net', '--mount', 'true']).status === 0;
const NEEDS_ROOT = 'namespaces need root';

/** Runs a line of shell in which `jobwire` is ours. */
const sh = (world: World, line: string, ...wrapper: string[]) =>
  world.spawn([...wrapper, 'sh', '-c', `jobwire() { ${quote(world.bin)} "$@"; }; ${line}`]).done;

const REMOVED = 'mkdir gone && cd gone && rmdir ../gone';

describe.concurrent('the network', () => {
  /** Each has a network of its own, with nothing but loopback. */
  const routed = (kind: string) =>
    `ip link set lo up && ip route add ${kind} 127.0.0.9 table local`;
  test.for([
    ['59: loopback is down', 'true', 'mqtt://127.0.0.1', 'ENETUNREACH'],
    ['loopback is down, by name', 'true', 'mqtt://localhost', 'E[A-Z]+'],
    ['loopback is down, over IPv6', 'true', 'mqtt://[::1]', 'E[A-Z]+'],
    ['loopback is down, over TLS', 'true', 'mqtts://127.0.0.1', 'ENETUNREACH'],
    ['loopback is down, over WebSockets', 'true', 'ws://127.0.0.1', 'ENETUNREACH'],
    ['loopback is down, over both', 'true', 'wss://127.0.0.1', 'ENETUNREACH'],
    ['the host is unreachable', routed('unreachable'), 'mqtt://127.0.0.9', 'EHOSTUNREACH'],
    ['the route is prohibited', routed('prohibit'), 'mqtt://127.0.0.9', 'EACCES'],
    ['the route is a black hole', routed('blackhole'), 'mqtt://127.0.0.9', 'EINVAL'],
  ])('%s: emit spools', async ([, setUp, url, cause], { world, skip }) => {
    skip(!CAN_UNSHARE, NEEDS_ROOT);
    openSpool(world.workdir, 'job');
    const line = `${setUp} && jobwire emit --job job --event completed --url '${url}' --json`;
    const { code, stdout, stderr } = await sh(world, line, 'unshare', '--net');
    expect([code, stdout], stderr).toEqual([0, expect.stringMatching(`"spool".*\\((${cause})\\)`)]);
    expect(readdirSync(join(world.workdir, '.jobwire/spool'))).toHaveLength(1);
  });

  test('with loopback down and no spool, commands exit 3', async ({ world, skip }) => {
    skip(!CAN_UNSHARE, NEEDS_ROOT);
    const line = 'jobwire emit --job job --event started; echo $?; jobwire list; echo $?';
    expect((await sh(world, line, 'unshare', '--net')).lines).toEqual(['3', '3']);
  });
});

describe.concurrent('the folder', () => {
  test('60: submit and emit work from one that has been removed', async ({ world }) => {
    await world.up('--no-bridge');
    const line = `${REMOVED} && id=$(jobwire submit --detach --prompt p) &&
      jobwire emit --job $id --event completed --detail fine && jobwire wait $id`;
    const { code, stdout, stderr } = await sh(world, line);
    expect([code, stdout], stderr).toEqual([0, expect.stringContaining('completed fine')]);
  });

  test('from one that has been removed, emit finds the spool above it', async ({ world }) => {
    openSpool(world.workdir, 'job');
    const { stdout } = await sh(world, `${REMOVED} && jobwire emit --job job --event error --json`);
    expect(stdout).toContain('"via":"spool"');
  });

  test('a mesh starts in one that has been removed, and run says why it cannot', async ({
    world,
  }) => {
    await world.spawn(['sh', '-c', `${REMOVED} && exec "$@"`, 'sh', ...world.bin, 'up']).ready();
    const refused = await sh(world, `${REMOVED} && jobwire run -- true`);
    expect([refused.code, refused.stderr]).toEqual([64, expect.stringContaining('removed')]);
    expect((await world.cli('list', '--json')).lines).toEqual([]);
    const elsewhere = await sh(world, `${REMOVED} && jobwire run --workdir "$HOME" -- pwd`);
    expect([elsewhere.code, elsewhere.lines]).toEqual([0, [world.dir]]);
  });

  test('emit works from one that is read-only, or closed to a user without a home', async ({
    world,
    skip,
  }) => {
    skip(!CAN_UNSHARE, NEEDS_ROOT);
    await world.up('--no-bridge');
    const id = await world.submit();
    const readOnly = `mount -o bind,ro "$PWD" "$PWD" && cd "$PWD" &&
      jobwire emit --job ${id} --event started --json`;
    expect((await sh(world, readOnly, 'unshare', '--mount')).json.via).toBe('mesh');
    const nobody = ['setpriv', '--reuid=54321', '--regid=54321', '--clear-groups'];
    const line = `unset HOME JOBWIRE_HOME; jobwire emit --job ${id} --event completed && jobwire wait ${id}`;
    const { code, stderr } = await sh(world, line, ...nobody);
    expect(code, stderr).toBe(0);
  });
});

describe.concurrent('output that cannot be written', () => {
  /** The reader has left before the command starts. */
  const UNREAD = 'rm -f pipe; mkfifo pipe; (: <pipe) & exec >pipe 2>&1; wait;';
  test.for([
    ['a full disk', 'exec >/dev/full 2>&1;'],
    ['a pipe that nobody reads', UNREAD],
    ['closed streams', 'exec <&- >&- 2>&-;'],
  ])(
    '%s changes no exit status that tells an outcome',
    async ([name, redirect], { world, skip }) => {
      skip(name === 'a full disk' && !existsSync('/dev/full'));
      const codeOf = async (line: string) => (await sh(world, `${redirect} jobwire ${line}`)).code;
      openSpool(world.workdir, 'job');
      const offline = [
        await codeOf('emit --job job --event completed --json'),
        await codeOf('emit --job other --event completed --json'),
      ];
      await world.up('--no-bridge');
      const [first, second] = [await world.submit(), await world.submit('--timeout', '2s')];
      await world.emit(first, 'completed');
      expect([...offline, await codeOf(`wait ${first} ${second}`)]).toEqual([0, 3, 2]);
    },
  );

  test('does not stop a mesh, and fails a command that exists to print', async ({
    world,
    skip,
  }) => {
    skip(!existsSync('/dev/full'));
    world.spawn(['sh', '-c', 'exec "$@" >/dev/full 2>&1', 'sh', ...world.bin, 'up']);
    await until(async () => (await world.cli('doctor')).stdout.includes('is online'));
    await world.witness(300);
    const { code, stderr } = await sh(world, 'jobwire list >/dev/full');
    expect([code, stderr]).toEqual([64, expect.stringMatching(/^jobwire: .*ENOSPC.*\n$/)]);
  });
});

describe.concurrent('a hangup', () => {
  /** As a shell does when its terminal closes: to the whole process group. */
  function underNohup(world: World, ...args: string[]) {
    const running = world.spawn(['setsid', 'nohup', ...world.bin, ...args]);
    return Object.assign(running, { hangUp: () => process.kill(-running.child.pid, 'SIGHUP') });
  }
  const UNTIL_GO = 'echo waiting >&2; until [ -e go ]; do sleep 0.05; done';

  test('62: up and run go on under nohup, and so do submit, its validation and alerts', async ({
    world,
  }) => {
    const up = await underNohup(world, 'up').ready();
    const script = join(world.dir, 'validate');
    writeFileSync(script, `#!/bin/sh\n${UNTIL_GO}\n`, { mode: 0o755 });
    const run = underNohup(world, 'run', '--', 'sh', '-c', UNTIL_GO);
    const submit = underNohup(world, 'submit', '--prompt', 'p', '--validate', script);
    const alerts = underNohup(world, 'alerts');
    const id = await until(() => /job (\w+)/.exec(submit.stderr)?.[1]);
    await until(() => run.stderr.includes('waiting') && alerts.stderr.includes('Following'));
    for (const running of [up, run, submit, alerts]) running.hangUp();
    await world.emit(id, 'completed');
    await until(() => submit.stderr.includes('waiting'));
    submit.hangUp();
    writeFileSync(join(world.workdir, 'go'), '');
    expect([(await run.done).code, (await submit.done).code]).toEqual([0, 0]);
    expect([up.code, alerts.code]).toEqual([undefined, undefined]);
    expect(up.stderr).not.toContain('the bridge ended');
  });

  test('without nohup, closing the terminal cancels a run and stops a mesh', async ({ world }) => {
    mkdirSync(world.home);
    const record = join(world.home, 'running.json');
    await world.session('mesh', ...world.bin, 'up');
    const { pid } = await until(() => JSON.parse(readFileSync(record, 'utf8')));
    await world.session('run', ...world.bin, 'run', '--', 'sh', '-c', `touch on; ${UNTIL_GO}`);
    await until(() => existsSync(join(world.workdir, 'on')));
    const { job_id } = (await world.cli('list', '--json')).json;
    await world.tmux('kill-session', '-t', 'run');
    await world.reaches(job_id, { status: 'cancelled' });
    await world.tmux('kill-session', '-t', 'mesh');
    await until(() => !existsSync(record) && spawnSync('ps', ['-p', `${pid}`]).status !== 0);
  });
});
