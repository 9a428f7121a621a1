import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants } from 'node:fs';
import { resolve } from 'node:path';
import { InvalidArgumentError } from 'commander';
import type { Mesh } from '../../../client/mesh.ts';
import { messageOf } from '../../../protocol/errors.ts';
import { tell } from '../../terminal/printing.ts';
import { HAS_TERMINAL } from '../../terminal/streams.ts';

/** Checked with the other flags, so that a slip shows before the job and not after it. */
export function executable(path: string): string {
  try {
    accessSync(path, constants.X_OK);
    return resolve(path);
  } catch {
    throw new InvalidArgumentError(
      'It is not an executable file. Check the path, and try chmod +x.',
    );
  }
}

/** Runs in this process's folder, with the job's id as its argument and the answer on stdin. */
export async function passesValidation(
  mesh: Mesh,
  script: string,
  jobId: string,
): Promise<boolean> {
  const { text } = await mesh.output(jobId);
  // Node starts a child with every signal reset, so a hangup that we ignore would end the script.
  const start = HAS_TERMINAL ? 'exec "$@"' : `trap '' HUP; exec "$@"`;
  const child = spawn('/bin/sh', ['-c', start, 'sh', script, jobId], {
    stdio: ['pipe', 2, 2],
    env: { ...process.env, JOBWIRE_JOB: jobId },
  });
  child.stdin?.on('error', () => undefined).end(text ?? '');
  const [code, signal] = await once(child, 'exit').catch((error: unknown) => [
    null,
    messageOf(error),
  ]);
  if (code !== 0)
    tell(`Job ${jobId} completed, but failed ${script} (${signal ?? `exit status ${code}`}).`);
  return code === 0;
}
