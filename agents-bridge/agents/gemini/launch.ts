import { mkdir, readdir, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { writeLaunchSettings } from '../../hooks/for-one-launch.ts';
import { settingsPath } from '../../hooks/settings.ts';
import { readText } from '../../hooks/settings-file.ts';
import type { Prepare } from '../agent.ts';

async function linkAll(from: string, to: string, wanted: (name: string) => boolean): Promise<void> {
  await mkdir(to, { recursive: true });
  const names = await readdir(from).catch(() => []);
  await Promise.all(names.filter(wanted).map((name) => symlink(join(from, name), join(to, name))));
}

/**
 * Gemini CLI takes hooks only from its settings files. So it gets a home whose settings and
 * policies are the user's with ours added, and in which all else is a link to the user's own.
 */
export const prepare: Prepare = async (request) => {
  const { args, conversation, env } = request;
  const all = [...args, '--skip-trust', ...(conversation ? ['--resume', conversation] : [])];
  if (request.headless) return { args: [...all, '--output-format', 'stream-json'] };
  const settings = settingsPath({ agent: 'gemini', env });
  const home = join(request.folder, 'home');
  const [theirs, ours] = [dirname(settings), join(home, '.gemini')];
  await rm(home, { recursive: true, force: true });
  // Its conversations are kept there, and must outlast this launch.
  await mkdir(join(theirs, 'tmp'), { recursive: true });
  await linkAll(dirname(theirs), home, (name) => name === '.agents' || name === '.env');
  await linkAll(theirs, ours, (name) => name !== 'settings.json' && name !== 'policies');
  await linkAll(
    join(theirs, 'policies'),
    join(ours, 'policies'),
    (name) => name !== 'jobwire.toml',
  );
  await writeLaunchSettings(
    'gemini',
    join(ours, 'settings.json'),
    await readText(settings),
    request,
  );
  return { args: all, env: { GEMINI_CLI_HOME: home } };
};
