import { EXIT_STATUS, errnoOf } from '../../protocol/errors.ts';
import { tell } from './printing.ts';

/**
 * SIGHUP says that a terminal has closed, which matters only to a command that prints there.
 * Node resets an ignored SIGHUP as it starts, so this is also the only trace that `nohup` leaves.
 */
export const HAS_TERMINAL: boolean = !!(process.stdout.isTTY || process.stderr.isTTY);

/** The signals that ask a command to stop. */
export const STOP_SIGNALS: readonly NodeJS.Signals[] = HAS_TERMINAL
  ? ['SIGINT', 'SIGTERM', 'SIGHUP']
  : ['SIGINT', 'SIGTERM'];

const ignore = (): void => undefined;

/** A reader that has had enough, such as `head`, is no failure. A full disk is. */
function endForLostOutput(error: Error): never {
  if (errnoOf(error) === 'EPIPE') process.exit();
  tell(`Cannot write the output (${error.message}). Send it somewhere else.`);
  process.exit(EXIT_STATUS.CANNOT_RUN);
}

export function guardStreams(): void {
  if (!HAS_TERMINAL) process.on('SIGHUP', ignore);
  process.stderr.on('error', ignore);
  process.stdout.on('error', endForLostOutput);
}

/** For a command whose work or exit status must not depend on whether anyone reads it. */
export function goOnWithoutOutput(): void {
  process.stdout.off('error', endForLostOutput).on('error', ignore);
}
