import type { Command } from 'commander';
import { type EmitOptions, emit } from '../../client/reports/emit.ts';
import { EVENTS, MAX_MESSAGE_BYTES } from '../../protocol/basics.ts';
import { JobwireError } from '../../protocol/errors.ts';
import {
  attemptOf,
  type ClientFlags,
  choice,
  clientCommand,
  jsonValue,
  ownJobFlag,
  wholeNumber,
} from '../flags/common.ts';
import { printJson, tell } from '../terminal/printing.ts';
import { goOnWithoutOutput } from '../terminal/streams.ts';

type Flags = ClientFlags & Omit<EmitOptions, 'jobId'> & { job: string; resultFile?: string };

async function run(flags: Flags): Promise<void> {
  goOnWithoutOutput();
  let result: string | undefined;
  if (flags.resultFile !== undefined) {
    const { readTextFile } = await import('../../client/text-file.ts');
    result = await readTextFile(flags.resultFile, '--result-file', MAX_MESSAGE_BYTES);
  }
  const emitted = await emit({ ...flags, jobId: flags.job, attempt: attemptOf(flags), result });
  if (emitted.via === 'spool') {
    tell(
      `The mesh has not confirmed the report, so it was saved as ${emitted.path}. It will be collected from there: do not send it again.`,
    );
  } else if (emitted.cause) {
    if (emitted.outcome === 'refused') throw new JobwireError('CONFLICT', emitted.cause);
    tell(emitted.cause);
  }
  if (flags.json) printJson({ job_id: flags.job, ...emitted });
}

export function addEmit(program: Command): void {
  clientCommand(program, 'emit', 'report on a job, as its agent')
    .addOption(ownJobFlag('the job'))
    .addOption(choice('--event <event>', 'what happened', EVENTS).makeOptionMandatory())
    .option('--detail <text>', 'what you are doing, or your answer')
    .option('--data <json>', 'anything else, for scripts', jsonValue)
    .option('--result-file <file>', 'a longer answer; - is standard input')
    .option('--attempt <number>', 'the attempt that this belongs to (default: 1)', wholeNumber)
    .option('--workdir <folder>', "where the job's spool is (default: found from here upward)")
    .addHelpText(
      'after',
      '\nThe report is written to the spool first, so it exits 0 even if the mesh cannot be reached.\nWith neither it exits 3, and if the mesh refuses the report, 8. A report may be up to 1 MiB.',
    )
    .action(run);
}
