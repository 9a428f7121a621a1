import type { Command } from 'commander';
import { addBrokerFlags, port } from '../flags/broker.ts';
import { addNotifyFlags } from '../flags/notify.ts';
import { addBridgeFlags, addStoreFlags, partCommand } from '../flags/parts.ts';
import { addRegistryFlags } from '../flags/registry.ts';

export function addUp(program: Command): Command {
  const command = partCommand(program, 'up', 'start a mesh, with its bridge and dashboard');
  addBridgeFlags(addStoreFlags(addBrokerFlags(command)))
    .option('--no-bridge', 'type into no panes on this host')
    .option('--http-port <number>', "the dashboard's (default: the last, 7883, or any free)", port);
  return addRegistryFlags(addNotifyFlags(command)).action(async (flags) =>
    (await import('../parts/up.ts')).runUp(flags),
  );
}
