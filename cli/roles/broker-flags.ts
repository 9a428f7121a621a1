import { type Command, InvalidArgumentError } from 'commander';
import { wholeNumber } from '../program.ts';
import type { StoreFlags } from './flags.ts';

export interface BrokerFlags extends StoreFlags {
  readonly port: number;
  readonly bind: string;
}

function port(text: string): number {
  if (wholeNumber(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('A port is at most 65535.');
}

export function addBrokerFlags(command: Command): Command {
  return command
    .option('--port <number>', 'the MQTT port; 0 picks a free one', port, 1883)
    .option('--bind <address>', 'the address to listen on', '127.0.0.1');
}
