import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { type ClientFlags, clientCommand, KEY_FLAG } from '../flags/common.ts';
import { printState } from '../terminal/printing.ts';

type Flags = ClientFlags & { detail?: string; interrupt: boolean; key?: string };

export function addCancel(program: Command): void {
  clientCommand(program, 'cancel <id>', 'end a job for good, and interrupt its agent')
    .option('--detail <text>', 'why')
    .option('--no-interrupt', 'leave the agent working')
    .option(...KEY_FLAG)
    .action(async (id: string, flags: Flags) => {
      printState(await withMesh(flags, (mesh) => mesh.cancel(id, flags)), flags.json);
    });
}
