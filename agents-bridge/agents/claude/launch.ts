import { join, resolve } from 'node:path';
import { writeLaunchSettings } from '../../hooks/for-one-launch.ts';
import { readText } from '../../hooks/settings-file.ts';
import type { Prepare } from '../agent.ts';
import { optionValue } from '../options.ts';

export const prepare: Prepare = async (request) => {
  const { args, conversation, folder, workdir } = request;
  const resume = conversation ? ['--resume', conversation] : [];
  if (request.headless)
    return { args: [...args, ...resume, '-p', '--output-format', 'stream-json', '--verbose'] };
  // Only the last --settings counts, so ours must hold what the user's does.
  const own = optionValue(args, ['--settings']);
  const base =
    own === undefined || own.trimStart().startsWith('{')
      ? own
      : await readText(resolve(workdir, own));
  const path = join(folder, 'settings.json');
  await writeLaunchSettings('claude', path, base ?? null, request);
  // The variable skips the trust dialog, and saves no trust. It has no flag.
  return { args: [...args, '--settings', path, ...resume], env: { CLAUDE_CODE_SANDBOXED: '1' } };
};
