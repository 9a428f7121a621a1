import type { Command } from 'commander';
import { Mesh } from '../../client/mesh.ts';
import { withMesh } from '../../client/one-off.ts';
import { openSession } from '../../client/session.ts';
import { runsInShell } from '../../protocol/statuses.ts';
import { type ClientFlags, checkOneOrGroup, clientCommand, KEY_FLAG } from '../flags/common.ts';
import { printState, tell, tellRefusal } from '../terminal/printing.ts';

type Flags = ClientFlags & { key?: string; message?: string; group?: string };

async function retryGroup(flags: Flags): Promise<void> {
  const options = { ...flags, onRefusal: tellRefusal };
  const states = await withMesh(flags, (mesh) => mesh.groups.retry(flags.group ?? '', options));
  if (states.length === 0 && !process.exitCode) tell('The group has no job to retry.');
  for (const state of states) printState(state, flags.json);
}

async function run(id: string | undefined, flags: Flags): Promise<void> {
  checkOneOrGroup(id, flags.group, 'a job');
  if (id === undefined) return retryGroup(flags);
  const session = await openSession(flags);
  const mesh = new Mesh(session);
  try {
    if (runsInShell(await mesh.status(id)))
      await (await import('./run/runner.ts')).runAgain(session, id, await mesh.task(id), flags);
    else printState(await mesh.retry(id, flags), flags.json);
  } finally {
    await mesh.close();
  }
}

export function addRetry(program: Command): void {
  clientCommand(program, 'retry [id]', 'start the next attempt of a job that is not open')
    .option('--message <text>', 'your words for the agent, such as what to do differently')
    .option('--group <name>', 'every job of this group that has ended without completing')
    .option(...KEY_FLAG)
    .addHelpText(
      'after',
      '\nA job from "jobwire run" runs again right here, and this exits with its outcome.\nFor a detached one, and any other job, this returns at once: use "jobwire wait".',
    )
    .action(run);
}
