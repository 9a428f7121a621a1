import type { Command } from 'commander';
import type { GroupOptions } from '../../client/groups.ts';
import { withMesh } from '../../client/one-off.ts';
import { oneLine } from '../../views/safe-text.ts';
import { type ClientFlags, checkOneOrGroup, clientCommand, KEY_FLAG } from '../flags/common.ts';
import { addGroupLimitFlags } from '../flags/groups.ts';
import { printResult, tellRefusal } from '../terminal/printing.ts';

type Flags = ClientFlags & { key?: string };

async function setHeld(name: 'hold' | 'resume', target: string, flags: Flags): Promise<void> {
  const result = await withMesh(flags, (mesh) => mesh[name](target, flags));
  printResult(result, flags.json, `${oneLine(target)} ${result.held ? 'held' : 'resumed'}`);
}

async function resume(
  target: string | undefined,
  flags: Flags & GroupOptions & { group?: string },
): Promise<void> {
  const { group = '' } = flags;
  checkOneOrGroup(target, flags.group, 'a pane');
  if (target !== undefined) return setHeld('resume', target, flags);
  const options = { ...flags, onRefusal: tellRefusal };
  const result = await withMesh(flags, (mesh) => mesh.groups.resume(group, options));
  const { parallel, budget_usd, stop_at_ms } = result;
  const limits = [
    `${parallel} at a time`,
    budget_usd ? `up to $${budget_usd}` : 'with no budget',
    stop_at_ms && `until ${new Date(stop_at_ms).toISOString()}`,
  ];
  printResult(
    result,
    flags.json,
    `${oneLine(group)} carries on: ${limits.filter(Boolean).join(', ')}`,
  );
}

export function addHold(program: Command): void {
  clientCommand(
    program,
    'hold <target>',
    'take a pane for yourself: nothing is typed into it, and its clocks pause',
  )
    .option(...KEY_FLAG)
    .action((target: string, flags: Flags) => setHeld('hold', target, flags));
  const command = clientCommand(
    program,
    'resume [target]',
    'give a held pane back, or carry on a plan that has halted',
  )
    .option(...KEY_FLAG)
    .option(
      '--group <name>',
      'the plan; a limit that it has reached is lifted, unless you give a new one',
    );
  addGroupLimitFlags(command).action(resume);
}
