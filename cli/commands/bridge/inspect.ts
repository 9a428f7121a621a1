import type { Command } from 'commander';
import { withMesh } from '../../../client/one-off.ts';
import type { Inspection } from '../../../protocol/bridge.ts';
import { hasCode } from '../../../protocol/errors.ts';
import { oneLine } from '../../../views/safe-text.ts';
import { type ClientFlags, clientCommand } from '../../flags/common.ts';
import type { MultiplexerFlags } from '../../flags/parts.ts';
import { printJson, printTable } from '../../terminal/printing.ts';

interface Flags extends ClientFlags, MultiplexerFlags {
  readonly agent?: string;
}

async function inspect(target: string, flags: Flags, named: boolean): Promise<Inspection> {
  const here = async (): Promise<Inspection> =>
    (await import('../../parts/bridge.ts')).inspectHere(target, flags);
  if (named) return here();
  try {
    return await withMesh(flags, (mesh) => mesh.inspect(target, flags));
  } catch (error) {
    if (hasCode(error, 'MESH_UNREACHABLE')) return here();
    throw error;
  }
}

async function run(target: string, _flags: Flags, command: Command): Promise<void> {
  const flags = command.optsWithGlobals<Flags>();
  const named = ['tmuxSocket', 'herdrSocket', 'herdrSession'].some(
    (flag) => command.getOptionValueSourceWithGlobals(flag) === 'cli',
  );
  const seen = await inspect(target, flags, named);
  if (flags.json) return printJson(seen);
  const rows = [
    ['target', seen.target],
    ['kind', `${seen.kind} (${seen.kind_why})`],
    ['condition', `${seen.condition}: ${seen.why}`],
    ['composer', seen.composer === null ? 'not visible' : JSON.stringify(seen.composer)],
    ...(seen.reset_at ? [['resets', seen.reset_at]] : []),
    ...seen.matches.map(({ rule, text }) => ['matched', `${rule}: ${JSON.stringify(text)}`]),
    ...seen.profile_problems.map((problem) => ['problem', problem]),
  ];
  printTable(rows.map((row) => row.map((cell) => oneLine(cell, 400))));
}

export function addInspect(bridge: Command): void {
  clientCommand(bridge, 'inspect <target>', 'show what the bridge makes of a pane, and why')
    .option('--agent <kind>', 'read it with this profile')
    .addHelpText(
      'after',
      '\nIt asks the running bridge. With no mesh, or with --tmux-socket or --herdr-socket, it looks itself.',
    )
    .action(run);
}
