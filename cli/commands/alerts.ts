import { type Command, Option } from 'commander';
import { clientCommand, wholeNumber } from '../flags/common.ts';
import { duration } from '../flags/durations.ts';

export function addAlerts(program: Command): void {
  const timeout = new Option('--timeout <duration>', 'for each try of a command or webhook');
  clientCommand(program, 'alerts', 'follow the alerts, and pass them on')
    .addOption(
      new Option('--since <duration>', 'start this far back')
        .argParser(duration)
        .conflicts('after'),
    )
    .option('--after <seq>', 'start after the alert with this seq', wholeNumber)
    .option('--exec <command>', 'run this in sh for each alert, with its JSON on stdin')
    .option('--webhook [url]', 'POST each alert here; pass a secret URL in JOBWIRE_WEBHOOK')
    .addOption(timeout.argParser(duration).default(10_000, '10s'))
    .option('--follow', 'go on until stopped')
    .option('--no-follow', 'end after the stored alerts')
    .addHelpText(
      'after',
      '\n--since or --after alone prints what is stored, sends nothing and ends. All else follows.',
    )
    .action(async (flags) => (await import('./alerts/relay.ts')).relayAlerts(flags));
}
