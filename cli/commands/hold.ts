import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { oneLine } from '../../views/safe-text.ts';
import { type ClientFlags, clientCommand, KEY_FLAG } from '../flags/common.ts';
import { printResult } from '../terminal/printing.ts';

const SUMMARIES = {
  hold: 'take a pane for yourself: nothing is typed into it, and its clocks pause',
  resume: 'give a held pane back',
} as const;

export function addHold(program: Command): void {
  for (const name of ['hold', 'resume'] as const) {
    clientCommand(program, `${name} <target>`, SUMMARIES[name])
      .option(...KEY_FLAG)
      .action(async (target: string, flags: ClientFlags & { key?: string }) => {
        const result = await withMesh(flags, (mesh) => mesh[name](target, flags));
        printResult(result, flags.json, `${oneLine(target)} ${result.held ? 'held' : 'resumed'}`);
      });
  }
}
