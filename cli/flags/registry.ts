import { type Command, Option } from 'commander';
import { wholeNumber } from './common.ts';
import { addLimitFlags, duration, type LimitFlags } from './durations.ts';
import type { StoreFlags } from './parts.ts';

export interface RegistryFlags extends StoreFlags, LimitFlags {
  readonly retention: number;
  readonly keep?: number;
  readonly quota: number;
  readonly staleAfter: number;
  readonly evictAfter?: number;
}

export function addRegistryFlags(command: Command): Command {
  const retention = new Option(
    '--retention <duration>',
    'how long a final job stays on the retained topics',
  );
  command
    .addOption(retention.argParser(duration).default(duration('24h'), '24h'))
    .addOption(
      new Option('--stale-after <duration>', 'when a quiet agent is stale')
        .argParser(duration)
        .default(duration('15m'), '15m'),
    )
    .option('--evict-after <duration>', 'when it is evicted (default: twice that)', duration)
    .option('--keep <duration>', 'delete final jobs after this (default: never)', duration)
    .option(
      '--quota <number>',
      'the most unfinished jobs that bare reports may create',
      wholeNumber,
      10_000,
    );
  return addLimitFlags(command, 'Limits for jobs that set none:');
}
