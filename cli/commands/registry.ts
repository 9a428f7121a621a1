import type { Command } from 'commander';
import { addBrokerAddressFlag, addStoreFlags, partCommand } from '../flags/parts.ts';
import { addRegistryFlags } from '../flags/registry.ts';

export function addRegistry(program: Command): void {
  const command = partCommand(program, 'registry', 'run only the registry, which decides');
  addRegistryFlags(addStoreFlags(addBrokerAddressFlag(command))).action(async (flags) =>
    (await import('../parts/registry.ts')).runRegistry(flags),
  );
}
