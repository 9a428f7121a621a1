import type { Command } from 'commander';
import { addBridgeFlags, addBrokerAddressFlag, partCommand } from '../flags/parts.ts';
import { addInspect } from './bridge/inspect.ts';

export function addBridge(program: Command): Command {
  const command = partCommand(program, 'bridge', "run only the bridge, for this host's panes");
  addBridgeFlags(addBrokerAddressFlag(command))
    .option('--allow-start', 'start agents and run commands for a mesh on another host')
    .action(async (flags) => (await import('../parts/bridge.ts')).runBridge(flags));
  addInspect(command.enablePositionalOptions(false));
  return command;
}
