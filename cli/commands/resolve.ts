import { type Command, Option } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { badUsage } from '../../protocol/errors.ts';
import { type ClientFlags, clientCommand, KEY_FLAG } from '../flags/common.ts';
import { printState } from '../terminal/printing.ts';

interface Flags extends ClientFlags {
  readonly completed?: boolean;
  readonly error?: boolean;
  readonly detail?: string;
  readonly key?: string;
}

async function run(id: string, flags: Flags): Promise<void> {
  if (!flags.completed && !flags.error) {
    throw badUsage('Say how it ended, with --completed or --error.');
  }
  const status = flags.completed ? 'completed' : 'error';
  printState(await withMesh(flags, (mesh) => mesh.resolve(id, status, flags)), flags.json);
}

export function addResolve(program: Command): void {
  clientCommand(program, 'resolve <id>', 'decide the outcome of a job that is not final')
    .addOption(new Option('--completed', 'it succeeded').conflicts('error'))
    .option('--error', 'it failed')
    .option('--detail <text>', 'the answer, or why')
    .option(...KEY_FLAG)
    .action(run);
}
