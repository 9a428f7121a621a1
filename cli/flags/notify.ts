import type { Command } from 'commander';
import { repeated } from './common.ts';
import { durationFlag } from './durations.ts';

export interface NotifyFlags {
  readonly notify?: readonly string[];
  readonly notifyFile?: readonly string[];
  readonly notifyDelay: number;
}

/** An address is checked later, since a refusal here would print it. */
export function addNotifyFlags(command: Command): Command {
  return command
    .option(
      '--notify <url>',
      'tell ntfy, Slack, Discord, Telegram or a webhook what needs you (repeatable)',
      repeated,
    )
    .option('--notify-file <file>', 'the same, with one URL on each line (repeatable)', repeated)
    .addOption(
      durationFlag('--notify-delay', 'what happens within this time is one message', '1m'),
    );
}
