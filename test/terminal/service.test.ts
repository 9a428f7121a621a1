import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { split } from 'shlex';
import { expect } from 'vitest';
import { freePort, until } from '../support/processes.ts';
import { startRedisServer } from '../support/redis.ts';
import { test, type World } from '../support/world.ts';

const AWKWARD = `a "b" 'c' $HOME %h \\ <&> é`;
const has = (program: string) => spawnSync(program, ['--version']).status === 0;

/** Stand-ins that come first on the PATH, so that no real service manager is ever called. */
function standIns(world: World) {
  const script = `#!/bin/sh
echo "$*" >>"$HOME/calls"
case "$*" in
  *enable*|bootstrap*) touch "$HOME/on" ;;
  *disable*|bootout*) rm "$HOME/on" ;;
  *is-active*|print*) test -e "$HOME/on" && printf 'active\\n\\tstate = running\\n' ;;
esac`;
  mkdirSync(join(world.dir, 'bin'));
  for (const name of ['systemctl', 'launchctl'])
    writeFileSync(join(world.dir, 'bin', name), script, { mode: 0o755 });
  world.env.PATH = `${join(world.dir, 'bin')}:${world.env.PATH}`;
  return () => readFileSync(join(world.dir, 'calls'), 'utf8');
}

test.concurrent("the unit's own command starts a mesh, and holds no secret", async ({ world }) => {
  standIns(world);
  const password = 'SECRET%/@';
  const redis = await startRedisServer(world.dir, ['--requirepass', password], await freePort());
  world.defer(redis.stop);
  const home = join(world.dir, AWKWARD);
  Object.assign(world.env, { JOBWIRE_HOME: home, JOBWIRE_TOKEN: 'SECRET' });
  const url = redis.url.replace('//', `//:${encodeURIComponent(password)}@`);
  const { json } = await world.cli(
    'service',
    'install',
    '--manager',
    'systemd',
    '--json',
    '--redis',
    url,
    '--tmux-socket',
    AWKWARD,
  );
  const unit = readFileSync(json.path, 'utf8');
  expect(unit).not.toContain('SECRET');
  expect(statSync(json.env.JOBWIRE_REDIS_PASSWORD_FILE).mode & 0o777).toBe(0o600);
  if (has('systemd-analyze')) {
    const verified = await world.spawn(['systemd-analyze', 'verify', json.path]).done;
    expect([verified.code, verified.stderr.match(/.*jobwire.*/g)]).toEqual([0, null]);
  }

  const words = (key: string) =>
    [...unit.matchAll(new RegExp(`^${key}(.*)`, 'gm'))].flatMap(([, line]) =>
      split(line.replace(/%(.)/g, (_, sign) => (sign === '%' ? sign : '?'))),
    );
  const argv = words('ExecStart=:');
  expect(argv).toContain(`--tmux-socket=${join(world.workdir, AWKWARD)}`);
  expect(argv).toContain(`--herdr-socket=${world.env.HERDR_SOCKET_PATH}`);
  const bare = ['env', '-i', `HOME=${world.dir}`, ...words('Environment='), ...argv];
  const mesh = await world.spawn(bare, { cwd: '/' }).ready();
  expect(mesh.stdout).toContain(`${world.url}, on Redis`);
  expect(existsSync(join(home, 'operator-token'))).toBe(true);
});

test.concurrent('a bridge can be installed alone, with its token in a file', async ({ world }) => {
  standIns(world);
  await world.up('--no-bridge');
  const { token } = (
    await world.cli('token', 'create', '--role', 'bridge', '--name', 'far', '--json')
  ).json;
  const words = [
    'service',
    'install',
    'bridge',
    '--manager',
    'systemd',
    '--json',
    '--name',
    'far',
    '--allow-start',
  ];
  const { json } = await world.spawn([...world.bin, ...words], {
    env: { JOBWIRE_TOKEN: token, JOBWIRE_HOME: join(world.dir, 'far') },
  }).done;
  expect(readFileSync(json.path, 'utf8')).not.toContain(token);
  const variables = Object.entries(json.env).map((pair) => pair.join('='));
  await world.spawn(['env', '-i', ...variables, ...json.argv]).ready(/bridge far ready/);
  const seen = await world.watch('jobwire/bridges/far/status');
  expect(await until(() => seen[0])).toMatchObject({ online: true, starts: true });
});

test.concurrent('the plist reads back as it was meant', async ({ world, skip }) => {
  skip(!has('python3'));
  standIns(world);
  Object.assign(world.env, {
    JOBWIRE_TMUX_SOCKET: undefined,
    TMUX: `${world.dir}/${AWKWARD},12,0`,
  });
  const { json } = await world.cli(
    'service',
    'install',
    '--manager',
    'launchd',
    '--no-start',
    '--json',
  );
  const read = 'import json,plistlib,sys; print(json.dumps(plistlib.load(open(sys.argv[1],"rb"))))';
  const plist = JSON.parse(spawnSync('python3', ['-c', read, json.path]).stdout.toString());
  expect(plist).toMatchObject({ ProgramArguments: json.argv, EnvironmentVariables: json.env });
  expect(json.argv).toContain(`--tmux-socket=${world.dir}/${AWKWARD}`);
  expect(existsSync(join(world.dir, 'calls'))).toBe(false);
});

test.concurrent.for(['systemd', 'launchd'])(
  '%s: install, status and uninstall',
  async (manager, { world }) => {
    const calls = standIns(world);
    const service = (...args: string[]) =>
      world.cli('service', ...args, '--manager', manager, '--json');
    const { path } = (await service('install', '--no-bridge')).json;
    expect((await service('status')).json).toMatchObject({ running: true, current: true });
    expect((await service('uninstall')).json.removed).toBe(true);
    expect(calls()).toMatch(/(enable|bootstrap)[\s\S]*(disable|bootout)/);
    expect(existsSync(path)).toBe(false);
  },
);

test.concurrent("bad flags and a person's own unit are refused", async ({ world }) => {
  standIns(world);
  const install = (...args: string[]) =>
    world.cli('service', 'install', '--manager', 'systemd', ...args);
  const bad = await Promise.all([
    install('--port', 'x'),
    install('--prot=1'),
    install('--bind', 'a\nb'),
  ]);
  expect(bad.map(({ code }) => code)).toEqual([64, 64, 64]);
  const path = join(world.dir, '.config/systemd/user/jobwire.service');
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, 'mine');
  expect([(await install()).code, readFileSync(path, 'utf8')]).toEqual([8, 'mine']);
});
