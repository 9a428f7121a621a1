import type { Command } from 'commander';
import { addBrokerFlags } from '../roles/broker-flags.ts';
import { addStoreFlags, roleCommand } from '../roles/flags.ts';

export function addBroker(program: Command): void {
  const command = roleCommand(program, 'broker', 'run only the broker, which journals reports');
  addStoreFlags(addBrokerFlags(command)).action(async (flags) =>
    (await import('../roles/broker.ts')).runBroker(flags),
  );
}
