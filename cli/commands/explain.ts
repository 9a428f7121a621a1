import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { explanationLines } from '../../views/explanation.ts';
import { explanationFrom } from '../../views/source.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { printResult } from '../terminal/printing.ts';

async function run(id: string, flags: ClientFlags): Promise<void> {
  const { state, told } = await withMesh(flags, (mesh) => explanationFrom(mesh, id));
  printResult(told, flags.json, explanationLines(state, told, Date.now()).join('\n'));
}

export function addExplain(program: Command): void {
  clientCommand(program, 'explain <id>', 'say why a job stands as it does, and what to do').action(
    run,
  );
}
