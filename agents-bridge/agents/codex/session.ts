import { open, readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fieldsOf, parseFields, textOf } from '../../headless/decoders/fields.ts';

/** Enough of a stream to hold its first event. */
export const HEAD_BYTES = 1024;

/**
 * Whether Codex's own record of the thread that `streamHead` opens has a tool call. Its stream
 * leaves out a command that soon runs into the sandbox, although that may have changed files.
 */
export async function sessionHasToolCall(
  streamHead: string,
  env: NodeJS.ProcessEnv,
  cwd: string,
): Promise<boolean> {
  const threadId = /"thread_id":\s*"([\w-]+)"/.exec(streamHead)?.[1];
  if (!threadId) return false;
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
