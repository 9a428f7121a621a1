import { open, readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fieldsOf, parseFields, textOf } from '../../headless/decoders/fields.ts';

/**
 * Whether Codex's own record of a thread has a tool call. Its stream
 * leaves out a command that soon runs into the sandbox, although that may have changed files.
 */
export async function sessionHasToolCall(
  threadId: string,
  env: NodeJS.ProcessEnv,
  cwd: string,
): Promise<boolean> {
  const folder = resolve(cwd, env.CODEX_HOME || join(env.HOME || homedir(), '.codex'), 'sessions');
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  const name = names.find((candidate) => candidate.endsWith(`${threadId}.jsonl`));
  if (!name) return false;
  try {
    let found = false;
    for await (const line of (await open(join(folder, name))).readLines()) {
      found ||= textOf(fieldsOf(parseFields(line)?.payload).type).endsWith('_call');
    }
    return found;
  } catch {
    // A record that cannot be read rules nothing out.
    return true;
  }
}
