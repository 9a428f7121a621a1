import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { explain, explanationLines } from '../../views/explanation.ts';
import { HistorySummary } from '../../views/history.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { printResult } from '../terminal/printing.ts';
import { fleetAround } from './report/load-fleet.ts';

async function run(id: string, flags: ClientFlags): Promise<void> {
  await withMesh(flags, async (mesh) => {
    const state = await mesh.status(id);
    const history = new HistorySummary();
    for await (const entry of mesh.logs(id)) history.add(entry);
    const [{ limits }, fleet] = await Promise.all([mesh.task(id), fleetAround(mesh, state)]);
    const told = explain(state, history, limits, fleet);
    printResult(told, flags.json, explanationLines(state, told, fleet.nowMs).join('\n'));
  });
}

export function addExplain(program: Command): void {
  clientCommand(program, 'explain <id>', 'say why a job stands as it does, and what to do').action(
    run,
  );
}
