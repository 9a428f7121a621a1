import type { Command } from 'commander';
import { addBrokerFlags } from '../flags/broker.ts';
import { addStoreFlags, partCommand } from '../flags/parts.ts';

export function addBroker(program: Command): void {
  const command = partCommand(program, 'broker', 'run only the broker, which journals reports');
  addStoreFlags(addBrokerFlags(command)).action(async (flags) =>
    (await import('../parts/broker.ts')).runBroker(flags),
  );
}
