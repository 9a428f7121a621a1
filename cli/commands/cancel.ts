import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { type ClientFlags, checkOneOrGroup, clientCommand, KEY_FLAG } from '../flags/common.ts';
import { printState } from '../terminal/printing.ts';

type Flags = ClientFlags & { detail?: string; interrupt: boolean; key?: string; group?: string };

export function addCancel(program: Command): void {
  clientCommand(program, 'cancel [id]', 'end a job for good, and interrupt its agent')
    .option('--detail <text>', 'why')
    .option('--no-interrupt', 'leave the agent working')
    .option('--group <name>', 'every job of this group that is not final')
    .option(...KEY_FLAG)
    .action(async (id: string | undefined, flags: Flags) => {
      checkOneOrGroup(id, flags.group, 'a job');
      const states = await withMesh(flags, async (mesh) =>
        id === undefined
          ? mesh.groups.cancel(flags.group ?? '', flags)
          : [await mesh.cancel(id, flags)],
      );
      for (const state of states) printState(state, flags.json);
    });
}
