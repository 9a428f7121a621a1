import {
  lstatSync,
  mkdirSync,
  readFileSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect } from 'vitest';
import { reviseToml } from '../../cli/commands/mcp/toml-settings.ts';
import { test, type World } from '../support/world.ts';

const history = Array.from({ length: 20_000 }, (_, at) => ({ display: `é完 ${at} `.repeat(8) }));
/** With values that would not survive being parsed and written again. */
const LARGE_JSON = `{"id": 12345678901234567890, "half": "\\ud83d", "__proto__": 1e999,
"history": ${JSON.stringify(history, null, 2)}}`;
const LARGE_TOML = history
  .map((_, at) => `[projects."/work/${at}"]\ntrust_level = "trusted" # checked\n`)
  .join('');

function put(world: World, name: string, text: string) {
  const path = join(world.dir, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

describe.concurrent("an agent's settings", () => {
  test.for([
    ['64: .claude.json', 'mcp', 'claude', LARGE_JSON],
    ['.claude/settings.json', 'hooks', 'claude', LARGE_JSON],
    ['.codex/config.toml', 'mcp', 'codex', LARGE_TOML],
  ])(
    '%s may be over 1 MiB, and all else in it is kept',
    async ([name, what, agent, text], { world }) => {
      const path = put(world, name.replace('64: ', ''), text);
      expect(text.length).toBeGreaterThan(2 ** 20);
      const { code, stderr } = await world.cli(what, 'install', agent);
      expect(code, stderr).toBe(0);
      const installed = readFileSync(path, 'utf8');
      expect([installed.startsWith(text.slice(0, -1)), installed.includes('jobwire')]).toEqual([
        true,
        true,
      ]);
      await world.cli(what, 'uninstall', agent);
      expect(readFileSync(path, 'utf8') === text).toBe(true);
    },
  );

  test('a refusal names the limit, or the place of the slip', async ({ world }) => {
    const path = put(world, '.claude.json', '{\r\n  "a": 1\r\n  "b": 2\r\n}');
    expect((await world.cli('mcp', 'install', 'claude')).stderr).toContain('line 3, column 3');
    truncateSync(path, 129 * 2 ** 20);
    expect((await world.cli('mcp', 'install', 'claude')).stderr).toContain('over 128 MiB');
  });

  test('a link to a TOML file that is not there yet stays a link', async ({ world }) => {
    const link = join(world.dir, '.codex/config.toml');
    mkdirSync(dirname(link));
    symlinkSync('../dotfiles/codex.toml', link);
    await world.cli('mcp', 'install', 'codex');
    expect(lstatSync(link).isSymbolicLink()).toBe(true);
    expect(readFileSync(link, 'utf8')).toContain('[mcp_servers.jobwire]');
  });

  test('what the agent writes to its TOML during an edit is not lost', async ({ world }) => {
    const path = put(world, 'config.toml', 'model = "a"\n');
    const edit = reviseToml(path, () => {
      writeFileSync(path, 'model = "b"\n');
      return { command: 'jobwire' };
    });
    await expect(edit).rejects.toThrow('has just changed it');
    expect(readFileSync(path, 'utf8')).toBe('model = "b"\n');
  });
});
