import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { print, printJson } from '../terminal/printing.ts';

async function run(id: string, flags: ClientFlags): Promise<void> {
  const { explain, explanationLines } = await import('../../views/explanation.ts');
  const { fleetAround } = await import('./report/load-fleet.ts');
  const { Happenings } = await import('../../views/history.ts');
  await withMesh(flags, async (mesh) => {
    const state = await mesh.status(id);
    const history = new Happenings();
    for await (const entry of mesh.logs(id)) history.add(entry);
    const [{ limits }, fleet] = await Promise.all([mesh.task(id), fleetAround(mesh, state)]);
    const told = explain(state, history, limits, fleet);
    if (flags.json) printJson(told);
    else print(explanationLines(state, told, fleet.nowMs).join('\n'));
  });
}

export function addExplain(program: Command): void {
  clientCommand(program, 'explain <id>', 'say why a job stands as it does, and what to do').action(
    run,
  );
}
