import type { Command } from 'commander';
import { diffOf } from '../../client/git/diff.ts';
import { withMesh } from '../../client/one-off.ts';
import { harmless } from '../../views/safe-text.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { printJson } from '../terminal/printing.ts';

async function run(id: string, flags: ClientFlags & { stat?: boolean }): Promise<void> {
  const state = await withMesh(flags, (mesh) => mesh.status(id));
  const diff = await diffOf(state, flags);
  if (flags.json) printJson({ job_id: id, ...state.work, diff: diff.toString() });
  else process.stdout.write(process.stdout.isTTY ? harmless(diff.toString()) : diff);
}

export function addDiff(program: Command): void {
  clientCommand(program, 'diff <id>', "show what a job's saved work changes")
    .option('--stat', 'only the files, and how much')
    .action(run);
}
