import type { Command } from 'commander';
import { addBrokerAddressFlag, addStoreFlags, roleCommand } from '../roles/flags.ts';
import { addRegistryFlags } from '../roles/registry-flags.ts';

export function addRegistry(program: Command): void {
  const command = roleCommand(
    program,
    'registry',
    'run only the registry, which gives the verdicts',
  );
  addRegistryFlags(addStoreFlags(addBrokerAddressFlag(command))).action(async (flags) =>
    (await import('../roles/registry.ts')).runRegistry(flags),
  );
}
