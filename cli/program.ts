import { Command, CommanderError } from 'commander';
import { badUsage, JobwireError, messageOf } from '../protocol/errors.ts';
import { printJson, tell } from './terminal/printing.ts';
import { goOnWithoutOutput, guardStreams } from './terminal/streams.ts';

export function newProgram(): Command {
  return new Command('jobwire').exitOverride().configureOutput({ outputError: () => undefined });
}

function asJobwireError(error: unknown): JobwireError {
  if (error instanceof JobwireError) return error;
  if ((error as NodeJS.ErrnoException | undefined)?.syscall === 'uv_cwd') {
    return badUsage('The current folder has been removed. Change to another.');
  }
  if (!(error instanceof CommanderError)) return new JobwireError('INTERNAL', messageOf(error));
  const cause =
    error.code === 'commander.help' ? 'Name a command' : error.message.replace(/^error: /, '');
  return badUsage(`${cause.replace(/\.?$/, '.')} See --help.`);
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
