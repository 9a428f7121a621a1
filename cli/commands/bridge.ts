import type { Command } from 'commander';
import { addBridgeFlags, addBrokerAddressFlag, roleCommand } from '../roles/flags.ts';
import { addInspect } from './inspect.ts';

export function addBridge(program: Command): void {
  const command = roleCommand(
    program,
    'bridge',
    "run only the bridge, which watches and types into this host's panes",
  );
  addBridgeFlags(addBrokerAddressFlag(command)).action(async (flags) =>
    (await import('../roles/bridge.ts')).runBridge(flags),
  );
  addInspect(command.enablePositionalOptions(false));
}
