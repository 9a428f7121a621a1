import type { Command } from 'commander';
import type { LimitOptions } from '../../protocol/limits.ts';
import { wholeNumber } from './common.ts';
import { addLimitFlags, duration, durationFlag } from './durations.ts';
import type { StoreFlags } from './parts.ts';

export interface RegistryFlags extends StoreFlags, LimitOptions {
  readonly retention: number;
  readonly keep?: number;
  readonly quota: number;
  readonly staleAfter: number;
  readonly evictAfter?: number;
}

export function addRegistryFlags(command: Command): Command {
  command
    .addOption(durationFlag('--retention', 'how long a final job stays retained', '24h'))
    .addOption(durationFlag('--stale-after', 'when a quiet agent is stale', '15m'))
    .option('--evict-after <duration>', 'when it is evicted (default: twice that)', duration)
    .option('--keep <duration>', 'delete final jobs after this (default: never)', duration)
    .option(
      '--quota <number>',
      'the most unfinished jobs that reports create',
      wholeNumber,
      10_000,
    );
  return addLimitFlags(command, 'Limits for jobs that set none:');
}
