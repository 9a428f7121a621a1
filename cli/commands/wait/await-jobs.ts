import { setMaxListeners } from 'node:events';
import type { Command } from 'commander';
import type { Mesh } from '../../../client/mesh.ts';
import { formatDuration } from '../../../protocol/durations.ts';
import { JobwireError } from '../../../protocol/errors.ts';
import type { JobState } from '../../../protocol/state.ts';
import { exitStatusOf } from '../../../protocol/statuses.ts';
import { choice } from '../../flags/common.ts';
import { duration } from '../../flags/durations.ts';
import { printState, tell } from '../../terminal/printing.ts';
import { goOnWithoutOutput } from '../../terminal/streams.ts';
import { tellFailure } from './failure.ts';
import { StatusLine } from './status-line.ts';
import { executable, passesValidation } from './validation.ts';

/** setTimeout fires at once for anything longer. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface WaitFlags {
  readonly final?: boolean;
  readonly until?: 'blocked';
  readonly maxWait?: number;
  readonly any?: boolean;
  readonly validate?: string;
  readonly json?: boolean;
}

export const EXIT_HELP = `
Exit status:
  0 completed    1 error        2 timed out     3 mesh unreachable   4 undelivered
  5 cancelled    6 lost         7 blocked       8 request refused    64 bad usage
  124 --max-wait ran out, and 130 Ctrl-C: both leave the job running`;

export function addWaitFlags(command: Command): Command {
  return command
    .option('--final', 'sit out timeouts and other statuses that a late result can replace')
    .addOption(choice('--until <status>', 'also stop when the job is blocked', ['blocked']))
    .option('--max-wait <duration>', 'stop waiting after this, and leave the job alone', duration)
    .option(
      '--validate <script>',
      'run this on a completed job, with its id and its answer on stdin; exit 1 if it fails (--check of submit also tells the agent)',
      executable,
    )
    .addHelpText('after', EXIT_HELP);
}

function howToGoOn(ids: readonly string[]): string {
  const more = ids.length > 1 ? ' (and so on)' : '';
  return `Wait again with "jobwire wait ${ids.slice(0, 50).join(' ')}", or end it with "jobwire cancel ${ids[0]}"${more}.`;
}

/**
 * Prints each job as it ends, and sets the exit status. `nextIds` is asked again after those jobs
 * have ended, until it names no new one.
 */
export async function awaitJobs(
  mesh: Mesh,
  nextIds: () => Promise<readonly string[]>,
  flags: WaitFlags,
  greeting?: string,
): Promise<void> {
  goOnWithoutOutput();
  const ended = new Map<string, JobState | undefined>();
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const giveUp = (code: 'MAX_WAIT' | 'INTERRUPTED', why: string): void => {
    const open = [...ended].flatMap(([id, state]) => (state ? [] : id));
    stop.abort(new JobwireError(code, `${why} ${howToGoOn(open)}`));
  };
  const interrupt = (): void => giveUp('INTERRUPTED', 'Stopped waiting; the job goes on.');
  const { maxWait, final, until, any } = flags;
  const tooLong = (): void =>
    giveUp('MAX_WAIT', `No outcome within ${formatDuration(maxWait ?? 0)}; the job goes on.`);
  const timer = maxWait && setTimeout(tooLong, Math.min(maxWait, MAX_TIMER_MS));
  const line = new StatusLine();
  const waitFor = async (id: string): Promise<void> => {
    const onState = (now: JobState): void => line.show(now);
    const state = await mesh.wait(id, { final, until, onState, signal: stop.signal });
    if (stop.signal.aborted) return;
    if (any) stop.abort();
    ended.set(id, state);
    line.remove(id);
    printState(state, flags.json);
    await tellFailure(mesh, state, flags.json);
  };
  process.once('SIGINT', interrupt);
  // Only now, so that whoever has seen the job's id can count on Ctrl-C.
  if (greeting) tell(greeting);
  try {
    while (!stop.signal.aborted || !any) {
      const ids = [...new Set(await nextIds())].filter((id) => !ended.has(id));
      if (ids.length === 0) break;
      for (const id of ids) ended.set(id, undefined);
      await (any ? Promise.race(ids.map(waitFor)) : Promise.all(ids.map(waitFor)));
    }
  } finally {
    stop.abort();
    line.stop();
    clearTimeout(timer);
    process.off('SIGINT', interrupt);
  }
  const statuses: number[] = [];
  for (const { job_id, status } of [...ended.values()].flatMap((state) => state ?? [])) {
    const invalid =
      status === 'completed' &&
      flags.validate &&
      !(await passesValidation(mesh, flags.validate, job_id));
    statuses.push(exitStatusOf(invalid ? 'error' : status));
  }
  process.exitCode = statuses.find((status) => status !== 0) ?? 0;
}
