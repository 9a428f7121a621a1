import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse as parseJson } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { describe, expect, vi } from 'vitest';
import { install } from '../../cli/commands/mcp/install.ts';
import { addressOf, unreachable } from '../../client/settings.ts';
import { test } from '../support/world.ts';
import { mcpClient } from './client.ts';

const JSON_FILE =
  '{\r\n  // mine\r\n  "mcpServers": {\r\n    "other": { "command": "x" },\r\n  }\r\n}\r\n';
const TOML_FILE =
  '\uFEFF# mine\r\nmodel = "m"\r\n\r\n[mcp_servers.other]\r\ncommand = "x" # too\r\n';
const FILES = {
  claude: ['.claude.json', '{\n  "numStartups": 3,\n  "mcpServers": {}\n}\n'],
  codex: ['.codex/config.toml', TOML_FILE],
  gemini: ['.gemini/settings.json', JSON_FILE],
  qwen: ['.qwen/settings.json', '{"ui": {}}'],
};

function put(world, agent, text) {
  const path = join(world.dir, FILES[agent][0]);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return () => readFileSync(path, 'utf8');
}

describe.concurrent('mcp install', () => {
  test.for(Object.keys(FILES))(
    '%s: the entry starts the server, and uninstall undoes it',
    async (agent, { world }) => {
      const text = put(world, agent, FILES[agent][1]);
      const env = {
        JOBWIRE_TOKEN: 'a-secret',
        JOBWIRE_URL: world.url.replace('//', '//u:a-secret@'),
      };
      const args = ['mcp', 'install', agent, '--json', '--pane', 'tmux:a "b"'];
      const run = async () => (await world.spawn([...world.bin, ...args], { env }).done).json.file;
      expect([await run(), await run()]).toEqual(['updated', 'unchanged']);
      expect(text()).not.toContain('a-secret');
      const servers =
        agent === 'codex' ? parseToml(text().slice(1)).mcp_servers : parseJson(text()).mcpServers;
      expect(servers.jobwire.env).toMatchObject({
        JOBWIRE_HOME: world.home,
        JOBWIRE_URL: world.url,
      });
      const { client } = await mcpClient(world, [], servers.jobwire);
      expect(client.getInstructions()).toContain('tmux:a "b"');
      await world.cli('mcp', 'uninstall', agent);
      expect(text()).toBe(FILES[agent][1]);
    },
  );

  test('a file that it made goes again, and an update keeps what the user added', async ({
    world,
  }) => {
    const { path, file } = (await world.cli('mcp', 'install', 'codex', '--json')).json;
    const made = readFileSync(path, 'utf8');
    await world.cli('mcp', 'uninstall', 'codex');
    expect([file, existsSync(path)]).toEqual(['created', false]);
    const text = put(
      world,
      'codex',
      `${made.replace('command', 'enabled = false\ncommand')}# next\n[tui]\na = 1\n`,
    );
    await world.cli('mcp', 'install', 'codex', '--pane', 'tmux:a');
    expect(text()).toContain('# next\n[tui]');
    expect(parseToml(text()).mcp_servers.jobwire).toMatchObject({
      enabled: false,
      args: expect.arrayContaining(['tmux:a']),
    });
  });

  test('a submit that cannot connect points to it, but only from a sandbox', async ({ world }) => {
    const env = { CODEX_SANDBOX_NETWORK_DISABLED: '1' };
    const { stderr } = await world.spawn([...world.bin, 'submit', '--prompt', 'p'], { env }).done;
    expect(stderr).toContain('jobwire mcp install');
    const points = (code) =>
      unreachable(addressOf(world), { code }).message.includes('mcp install');
    expect(['EPERM', 'EACCES', 'ENETUNREACH', 'ECONNREFUSED'].map(points)).toEqual([
      true,
      true,
      true,
      false,
    ]);
  });
});

test.for([
  ['codex', 'model = '],
  ['codex', 'mcp_servers = { other = { command = "x" } }\n'],
  ['codex', 'note = """\n[mcp_servers.jobwire]\ntext\n[end]\n"""\n'],
  ['gemini', '{"mcpServers": []}'],
  ['claude', '{"mcpServers": {"jobwire": {"command": "other"}}}'],
])('%s: %j is left untouched', async ([agent, content], { world }) => {
  const text = put(world, agent, content);
  for (const name of ['CLAUDE_CONFIG_DIR', 'CODEX_HOME', 'GEMINI_CLI_HOME'])
    vi.stubEnv(name, undefined);
  vi.stubEnv('HOME', world.dir);
  world.defer(vi.unstubAllEnvs);
  await expect(install(agent as any, world, [])).rejects.toThrow('left untouched');
  expect(text()).toBe(content);
});
