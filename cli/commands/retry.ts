import type { Command } from 'commander';
import { Mesh } from '../../client/mesh.ts';
import { openSession } from '../../client/session.ts';
import { type ClientFlags, clientCommand, KEY_FLAG } from '../flags/common.ts';
import { printState } from '../terminal/printing.ts';

async function run(
  id: string,
  flags: ClientFlags & { key?: string; message?: string },
): Promise<void> {
  const session = await openSession(flags);
  const mesh = new Mesh(session);
  try {
    const task = await mesh.task(id);
    if (task.run && !(await mesh.status(id)).start)
      await (await import('./run/runner.ts')).runAgain(session, id, task, flags);
    else printState(await mesh.retry(id, flags), flags.json);
  } finally {
    await mesh.close();
  }
}

export function addRetry(program: Command): void {
  clientCommand(program, 'retry <id>', 'start the next attempt of a job that is not open')
    .option('--message <text>', 'your words for the agent, such as what to do differently')
    .option(...KEY_FLAG)
    .addHelpText(
      'after',
      '\nA job from "jobwire run" runs again right here, and this exits with its outcome.\nFor a detached one, and any other job, this returns at once: use "jobwire wait".',
    )
    .action(run);
}
