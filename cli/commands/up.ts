import type { Command } from 'commander';
import { addBrokerFlags, port } from '../flags/broker.ts';
import { addBridgeFlags, addStoreFlags, partCommand } from '../flags/parts.ts';
import { addRegistryFlags } from '../flags/registry.ts';

export function addUp(program: Command): Command {
  const command = partCommand(
    program,
    'up',
    'start a mesh: broker, registry, bridge and dashboard',
  );
  addBridgeFlags(addStoreFlags(addBrokerFlags(command))).option(
    '--no-bridge',
    'type into no panes on this host',
  );
  command.option(
    '--http-port <number>',
    "the dashboard's port, on loopback (default: the last one, 7883, or a free one)",
    port,
  );
  return addRegistryFlags(command).action(async (flags) =>
    (await import('../parts/up.ts')).runUp(flags),
  );
}
