import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test as plainTest } from 'vitest';
import { lastingPath } from '../../cli/self.ts';
import { mcpClient } from '../mcp/client.ts';
import { until } from '../support/processes.ts';
import { BIN, test, type World } from '../support/world.ts';

const AWKWARD = `a "b" 'c' $HOME %h \\ <&> é`;

/** A copy, because Node looks through links to learn its own path. */
function useNodeAt(world: World, path: string) {
  const node = join(world.dir, path);
  mkdirSync(dirname(node), { recursive: true });
  copyFileSync(process.execPath, node);
  world.bin = [node, BIN];
}

async function installAll(world: World) {
  const service = ['service', 'install', '--no-start', '--tmux-socket', AWKWARD, '--manager'];
  const commands = [
    ['hooks', 'install', 'claude', '--allow-emit'],
    ['mcp', 'install', 'claude', '--pane', `tmux:${AWKWARD}`],
    ['mcp', 'install', 'codex'],
    [...service, 'systemd'],
    [...service, 'launchd'],
  ];
  const paths = [];
  for (const args of commands) paths.push((await world.cli(...args, '--json')).json.path);
  return () => paths.map((path) => readFileSync(path, 'utf8'));
}

async function faults(world: World) {
  const { jsonLines } = await world.cli('doctor', '--json');
  return jsonLines.filter(({ status }) => status === 'broken' || status === 'warning');
}

plainTest.each([
  ['/opt/homebrew/Cellar/node/24.9.0_1/bin/node', '/opt/homebrew/opt/node/bin/node'],
  ['/usr/local/Cellar/node@22/22.1.0/bin/node', '/usr/local/opt/node@22/bin/node'],
  ['/snap/node/10245/bin/node', '/snap/node/current/bin/node'],
  ['/home/a/.nvm/versions/node/v22.1.0/bin/node', '/home/a/.nvm/versions/node/v22.1.0/bin/node'],
])('%s is called %s', (path, lasting) => {
  expect(lastingPath(path)).toBe(lasting);
});

describe.concurrent('63: Node is replaced', () => {
  test("by Homebrew, and all goes on working, a running mesh's notes too", async ({ world }) => {
    useNodeAt(world, 'Cellar/node/1/bin/node');
    const link = join(world.dir, 'opt/node');
    mkdirSync(dirname(link));
    symlinkSync('../Cellar/node/1', link);
    const [texts, agent] = await Promise.all([installAll(world), world.tmuxAgent('a'), world.up()]);

    renameSync(join(world.dir, 'Cellar/node/1'), join(world.dir, 'Cellar/node/2'));
    rmSync(link);
    symlinkSync('../Cellar/node/2', link);
    world.bin = [join(world.dir, 'Cellar/node/2/bin/node'), BIN];

    expect(texts().join()).not.toContain('Cellar');
    expect(await faults(world)).toEqual([]);
    const { client } = await mcpClient(world, [], JSON.parse(texts()[1]).mcpServers.jobwire);
    expect(client.getServerVersion()?.name).toBe('jobwire');
    const id = await world.submit('--agent-session', 'tmux:a');
    await until(() => agent.messages.length > 0);
    expect((await world.shell(agent.command('completed', 'done'))).code).toBe(0);
    await world.reaches(id, { status: 'completed' });
  });

  test('by nvm, and doctor names a cure for each, which keeps the choices made', async ({
    world,
  }) => {
    useNodeAt(world, '.nvm/v1/bin/node');
    const [texts] = await Promise.all([installAll(world), world.up()]);
    const before = texts();
    renameSync(join(world.dir, '.nvm/v1'), join(world.dir, '.nvm/v2'));
    world.bin = [join(world.dir, '.nvm/v2/bin/node'), BIN];

    const found = await faults(world);
    expect(found.map(({ check, status }) => `${check} ${status}`)).toEqual(
      ['hooks', 'mcp', 'mcp', 'service', 'service', 'node'].map((check) => `${check} broken`),
    );
    expect(found.pop().fix).toContain('jobwire down');
    for (const { check, fix } of found) {
      const line = `jobwire() { "$node" "$bin" "$@"; }; ${fix} ${check === 'service' ? '--no-start' : ''}`;
      await world.spawn(['sh', '-c', line], { env: { node: world.bin[0], bin: BIN } }).done;
    }
    expect(texts()).toEqual(before.map((text) => text.replaceAll('.nvm/v1', '.nvm/v2')));
  });
});
