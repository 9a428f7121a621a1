import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { JobwireError, messageOf } from '../protocol/errors.ts';
import { printJson, tell } from './printing.ts';
import { goOnWithoutOutput, guardStreams } from './terminal.ts';

export interface ClientFlags {
  readonly url?: string;
  readonly prefix?: string;
  readonly json?: boolean;
}

export function newProgram(): Command {
  return new Command('jobwire').exitOverride().configureOutput({ outputError: () => undefined });
}

/** A command that talks to a mesh. */
export function clientCommand(parent: Command, usage: string, summary: string): Command {
  return parent
    .command(usage)
    .description(summary)
    .optionsGroup('Common options:')
    .option('--url <url>', 'the mesh (default: JOBWIRE_URL, or mqtt://127.0.0.1:1883)')
    .option('--prefix <prefix>', 'its topic prefix (default: JOBWIRE_PREFIX, or jobwire)')
    .option('--json', 'print results and failures as JSON')
    .optionsGroup('Options:');
}

export const KEY_FLAG = [
  '--key <key>',
  'with the same key it is done once, however often it is run',
] as const;

export function agentFlag(): Option {
  return new Option('--as <name>', "the agent's name").env('JOBWIRE_AGENT');
}

export function jsonValue(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new InvalidArgumentError(
      `Give JSON, such as '{"files":3}'. Plain text goes in --detail.`,
    );
  }
}

/** A command under `jobwire run` is told its attempt. That holds for its own job only. */
export function attemptOf({ job, attempt }: { job: string; attempt?: number }): number | undefined {
  const { JOBWIRE_JOB, JOBWIRE_ATTEMPT } = process.env;
  return attempt ?? (job === JOBWIRE_JOB ? Number(JOBWIRE_ATTEMPT) || undefined : undefined);
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

function asJobwireError(error: unknown): JobwireError {
  if (error instanceof JobwireError) return error;
  if ((error as NodeJS.ErrnoException | undefined)?.syscall === 'uv_cwd') {
    return new JobwireError('BAD_USAGE', 'The current folder has been removed. Change to another.');
  }
  if (!(error instanceof CommanderError)) return new JobwireError('INTERNAL', messageOf(error));
  const cause =
    error.code === 'commander.help' ? 'Name a command' : error.message.replace(/^error: /, '');
  return new JobwireError('BAD_USAGE', `${cause.replace(/\.?$/, '.')} See --help.`);
}

/** Runs the command line, and turns any failure into one line and its exit status. */
export async function runProgram(program: Command): Promise<void> {
  guardStreams();
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return;
    const { code, message, exitStatus } = asJobwireError(error);
    const end = process.argv.indexOf('--');
    const json = process.argv.slice(0, end < 0 ? undefined : end).includes('--json');
    goOnWithoutOutput();
    if (json) printJson({ error: { code, message } });
    if (!json || code === 'INTERRUPTED') tell(message);
    process.exitCode = exitStatus;
  }
}
