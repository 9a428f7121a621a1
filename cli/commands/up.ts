import { type Command, InvalidArgumentError } from 'commander';
import { wholeNumber } from '../program.ts';
import { addBrokerFlags } from '../roles/broker-flags.ts';
import { addBridgeFlags, addStoreFlags, roleCommand } from '../roles/flags.ts';
import { addRegistryFlags } from '../roles/registry-flags.ts';

function httpPort(text: string): number {
  if (wholeNumber(text) < 2 ** 16) return Number(text);
  throw new InvalidArgumentError('A port is at most 65535.');
}

export function addUp(program: Command): void {
  const command = roleCommand(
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
    httpPort,
  );
  addRegistryFlags(command).action(async (flags) => (await import('../roles/up.ts')).runUp(flags));
}
