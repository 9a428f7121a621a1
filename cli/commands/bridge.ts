import type { Command } from 'commander';
import { addBridgeFlags, addBrokerAddressFlag, partCommand } from '../flags/parts.ts';
import { addInspect } from './bridge/inspect.ts';

export function addBridge(program: Command): void {
  const command = partCommand(program, 'bridge', "run only the bridge, for this host's panes");
  addBridgeFlags(addBrokerAddressFlag(command)).action(async (flags) =>
    (await import('../parts/bridge.ts')).runBridge(flags),
  );
  addInspect(command.enablePositionalOptions(false));
}
