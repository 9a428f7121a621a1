import type { Command } from 'commander';
import { FORMATS } from '../../agents-bridge/headless/decoders/index.ts';
import { choice, clientCommand, dollars, wholeNumber } from '../flags/common.ts';
import { addLimitFlags, duration } from '../flags/durations.ts';
import { addBridgeChoiceFlags, addCodeFlags, addJobFlags } from '../flags/jobs.ts';
import { EXIT_HELP } from './wait/await-jobs.ts';

export function addRun(program: Command): void {
  const command = clientCommand(program, 'run <command...>', 'run a command as a job')
    .usage('[options] -- <command...>')
    .passThroughOptions()
    .addOption(
      choice('--format <format>', 'what it prints (default: detected, else text)', FORMATS),
    )
    .option('--retries <number>', 'after a passing failure, if no tool was called', wholeNumber, 0)
    .option('--first-output-timeout <duration>', 'its limit (default: the stall timeout)', duration)
    .option('--accept-partial', 'after a stall, take the text so far as the result')
    .option('--max-tokens <number>', 'end the job once its attempts have used more', wholeNumber)
    .option('--max-cost <dollars>', 'likewise, where the stream names a cost', dollars)
    .option('--workdir <folder>', 'where the command runs (default: here)')
    .optionsGroup('In the background:')
    .option(
      '--detach',
      "have the bridge run it, with the bridge's environment, and print the job id",
    );
  addCodeFlags(addBridgeChoiceFlags(command));
  addLimitFlags(addJobFlags(command), "Limits (the mesh's defaults apply, and a stall fails):")
    .addHelpText('after', `\nWith --json the command's output goes to stderr.\n${EXIT_HELP}`)
    .action(async (argv: string[], flags) =>
      (await import('./run/runner.ts')).runCommand(argv, flags),
    );
}
