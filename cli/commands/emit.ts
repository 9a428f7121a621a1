import { type Command, Option } from 'commander';
import { emit } from '../../client/reports/emit.ts';
import { EVENTS, MAX_MESSAGE_BYTES, type ReportEvent } from '../../protocol/basics.ts';
import { JobwireError } from '../../protocol/errors.ts';
import {
  attemptOf,
  type ClientFlags,
  clientCommand,
  jsonValue,
  wholeNumber,
} from '../flags/common.ts';
import { printJson, tell } from '../terminal/printing.ts';
import { goOnWithoutOutput } from '../terminal/streams.ts';

interface Flags extends ClientFlags {
  readonly job: string;
  readonly event: ReportEvent;
  readonly detail?: string;
  readonly data?: unknown;
  readonly resultFile?: string;
  readonly attempt?: number;
  readonly workdir?: string;
}

async function run(flags: Flags): Promise<void> {
  goOnWithoutOutput();
  let result: string | undefined;
  if (flags.resultFile !== undefined) {
    const { readTextFile } = await import('../flags/text-file.ts');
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
    .requiredOption('--job <id>', 'the job')
    .addOption(new Option('--event <event>', 'what happened').choices(EVENTS).makeOptionMandatory())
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
