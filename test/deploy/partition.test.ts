import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';

const HOSTS = ['alpha', 'beta'];
const CAN_UNSHARE =
  spawnSync('unshare', ['--net', 'ip', 'link', 'add', 'type', 'veth']).status === 0;

test('two bridges on hosts of their own finish their jobs across a partition', async ({
  world,
  skip,
}) => {
  if (!CAN_UNSHARE) console.warn('Skipped: the partition, as network namespaces need root and ip.');
  skip(!CAN_UNSHARE, 'network namespaces need root and ip');
  // The mesh has a namespace too, so nothing here touches this machine's own network.
  const space = (host: string) => `jw${process.pid}${host}`;
  const ip = (line: string) => execFileSync('ip', line.split(' '));
  for (const host of ['hub', ...HOSTS]) {
    ip(`netns add ${space(host)}`);
    world.defer(() => ip(`netns del ${space(host)}`));
    ip(`-n ${space(host)} link set lo up`);
  }
  const cable = (host: string, state: string) =>
    ip(`-n ${space('hub')} link set dev to-${host} ${state}`);
  for (const [at, host] of HOSTS.entries()) {
    ip(`-n ${space('hub')} link add name to-${host} type veth peer name eth0 netns ${space(host)}`);
    ip(`-n ${space('hub')} address add 10.0.${at}.1/24 dev to-${host}`);
    ip(`-n ${space(host)} address add 10.0.${at}.2/24 dev eth0`);
    ip(`-n ${space(host)} link set dev eth0 up`);
    cable(host, 'up');
  }
  const on = (host: string, argv: string[], env = {}) =>
    world.spawn(['ip', 'netns', 'exec', space(host), ...argv], { env });
  const hub = (...args: string[]) => on('hub', [...world.bin, ...args]);
  await hub('up', '--no-bridge', '--bind', '0.0.0.0', '--allow-plaintext').ready();
  const login = { JOBWIRE_TOKEN_FILE: join(world.home, 'operator-token') };
  const agents = {
    alpha: await world.tmuxAgent('alpha', 'codex'),
    beta: await world.tmuxAgent('beta', 'codex'),
  };
  await Promise.all(
    HOSTS.map((host, at) => {
      const args = ['bridge', '--name', host, '--broker', `mqtt://10.0.${at}.1:${world.port}`];
      return on(host, [...world.bin, ...args], {
        ...login,
        JOBWIRE_HOME: join(world.dir, host),
      }).ready();
    }),
  );
  // Detached, as a waiter here would share the hosts' disk and collect their spools.
  const submit = async (host: string) => {
    const target = ['--agent-session', `${host}/tmux:${host}`];
    return (
      await hub('submit', '--detach', '--prompt', 'Work', '--idle-timeout', '3s', ...target).done
    ).stdout.trim();
  };
  const statusOf = async (id: string) => (await hub('status', id, '--json').done).json.status;
  const complete = (host: string) =>
    on(host, ['sh', '-c', agents[host].command('completed')], login).done;

  const statuses = on('hub', [
    'mosquitto_sub',
    '-h',
    '127.0.0.1',
    '-p',
    `${world.port}`,
    '-v',
    '-t',
    'jobwire/bridges/+/status',
  ]);

  // One is cut off at work, the other between the paste and any word of it.
  const first = await submit('alpha');
  await until(async () => (await statusOf(first)) === 'running');
  cable('alpha', 'down');
  agents.beta.onPaste = () => cable('beta', 'down');
  const second = await submit('beta');
  await until(() => agents.beta.messages.length > 0);
  expect((await complete('alpha')).stderr).toContain('was saved');
  agents.alpha.answer('Done.');
  await until(() =>
    HOSTS.every((host) =>
      statuses.stdout.includes(`${host}/status {"schema_version":1,"online":false`),
    ),
  );
  expect([await statusOf(first), await statusOf(second)]).toEqual(['running', 'pending']);
  for (const host of HOSTS) cable(host, 'up');
  await until(async () => (await statusOf(second)) === 'running');
  await complete('beta');

  for (const id of [first, second]) {
    await until(async () => (await statusOf(id)) === 'completed');
    const history = (await hub('logs', id, '--json').done).jsonLines;
    expect([...new Set(history.map((entry) => entry.status))]).toEqual([
      'pending',
      'running',
      'completed',
    ]);
  }
  expect(HOSTS.map((host) => agents[host].pastes.length)).toEqual([1, 1]);
});
