import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { writeLaunchSettings } from '../../hooks/for-one-launch.ts';
import { readText } from '../../hooks/settings-file.ts';
import type { Prepare } from '../agent.ts';

const SYSTEM_FOLDER =
  process.platform === 'darwin' ? '/Library/Application Support/QwenCode' : '/etc/qwen-code';

export const prepare: Prepare = async (request) => {
  const { args, conversation, folder, workdir } = request;
  const all = [...args, ...(conversation ? ['--resume', conversation] : [])];
  const [trust, defaults] = [join(folder, 'trust.json'), join(folder, 'defaults.json')];
  await writeFile(trust, JSON.stringify({ [workdir]: 'TRUST_FOLDER' }));
  const env = { QWEN_CODE_TRUSTED_FOLDERS_PATH: trust };
  if (request.headless) return { args: [...all, '--output-format', 'stream-json'], env };
  const base = await readText(
    request.env.QWEN_CODE_SYSTEM_DEFAULTS_PATH || join(SYSTEM_FOLDER, 'system-defaults.json'),
  );
  await writeLaunchSettings('qwen', defaults, base, request);
  return { args: all, env: { ...env, QWEN_CODE_SYSTEM_DEFAULTS_PATH: defaults } };
};
