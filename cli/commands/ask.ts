import type { Command } from 'commander';
import { type AskOptions, ask } from '../../client/ask.ts';
import { APPROVAL_EXIT_STATUS } from '../../protocol/approvals.ts';
import { oneLine } from '../../views/safe-text.ts';
import {
  attemptOf,
  type ClientFlags,
  clientCommand,
  ownJobFlag,
  wholeNumber,
} from '../flags/common.ts';
import { duration } from '../flags/durations.ts';
import { printResult, tell } from '../terminal/printing.ts';
import { goOnWithoutOutput } from '../terminal/streams.ts';

type Flags = ClientFlags & Omit<AskOptions, 'jobId'> & { job: string; expires?: number };

async function run(flags: Flags): Promise<void> {
  goOnWithoutOutput();
  const onAsked = (id: string): void =>
    tell(`Waiting for a person to run "jobwire approve ${id}" or "jobwire deny ${id}".`);
  const { job: jobId, expires: expiresMs } = flags;
  const verdict = await ask({ ...flags, jobId, attempt: attemptOf(flags), expiresMs, onAsked });
  printResult(verdict, flags.json, oneLine(`${verdict.status} ${verdict.reason ?? ''}`, 2100));
  process.exitCode = APPROVAL_EXIT_STATUS[verdict.status];
}

export function addAsk(program: Command): void {
  clientCommand(program, 'ask', 'ask a person to allow something, and wait for the decision')
    .addOption(ownJobFlag('the job, which is blocked meanwhile'))
    .requiredOption('--detail <text>', 'what is to be allowed')
    .option('--expires <duration>', 'deny it if undecided by then (default: 30m)', duration)
    .option('--key <key>', 'the same key picks up the same request, also after a crash')
    .option('--attempt <number>', 'the attempt that this belongs to (default: 1)', wholeNumber)
    .option('--workdir <folder>', "where the job's spool is (default: found from here upward)")
    .addHelpText('after', '\nExit status: 0 allowed, 1 denied, 2 expired, 5 cancelled.')
    .action(run);
}
