import type { Command } from 'commander';
import { addBrokerFlags } from '../roles/broker-flags.ts';
import { addBridgeFlags, addStoreFlags, roleCommand } from '../roles/flags.ts';
import { addRegistryFlags } from '../roles/registry-flags.ts';

export function addUp(program: Command): void {
  const command = roleCommand(program, 'up', 'start a mesh: broker, registry and bridge');
  addBridgeFlags(addStoreFlags(addBrokerFlags(command))).option(
    '--no-bridge',
    'type into no panes on this host',
  );
  addRegistryFlags(command).action(async (flags) => (await import('../roles/up.ts')).runUp(flags));
}
