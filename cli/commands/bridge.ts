import type { Command } from 'commander';
import {
  addBridgeFlags,
  addBrokerAddressFlag,
  roleCommand,
  withVariables,
} from '../roles/flags.ts';

export function addBridge(program: Command): void {
  const command = roleCommand(
    program,
    'bridge',
    "run only the bridge, which watches and types into this host's panes",
  );
  withVariables(addBridgeFlags(addBrokerAddressFlag(command))).action(async (flags) =>
    (await import('../roles/bridge.ts')).runBridge(flags),
  );
}
