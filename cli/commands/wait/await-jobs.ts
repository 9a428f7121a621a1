import type { Command } from 'commander';
import { quote } from 'shlex';
import type { Mesh } from '../../../client/mesh.ts';
import { waitForMany } from '../../../client/wait-many.ts';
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

function howToGoOn(ids: readonly string[], group: string | undefined): string {
  if (group !== undefined)
    return `Wait again with "jobwire wait --group ${quote(group)}", or end it with "jobwire cancel --group ${quote(group)}".`;
  const more = ids.length > 1 ? ' (and so on)' : '';
  return `Wait again with "jobwire wait ${ids.slice(0, 50).join(' ')}", or end it with "jobwire cancel ${ids[0]}"${more}.`;
}

export interface Awaiting {
  /** It is asked again after those jobs have ended, until it names no new one. */
  nextIds(): Promise<readonly string[]>;
  readonly group?: string;
  readonly greeting?: string;
  /** With `--any`: whether this job is the one. By default the first is. */
  takes?(state: JobState): boolean;
  /** In a pipe, also print a line whenever an open job moves on. */
  readonly narrates?: boolean;
}

/** Prints each job as it ends, and sets the exit status. Gives the jobs that it printed. */
export async function awaitJobs(
  mesh: Mesh,
  awaiting: Awaiting,
  flags: WaitFlags,
): Promise<JobState[]> {
  goOnWithoutOutput();
  const { maxWait, final, until, any, json } = flags;
  const ended = new Map<string, JobState>();
  const asked = new Set<string>();
  const stop = new AbortController();
  const giveUp = (code: 'MAX_WAIT' | 'INTERRUPTED', why: string): void => {
    const open = [...asked].filter((id) => !ended.has(id));
    stop.abort(new JobwireError(code, `${why} ${howToGoOn(open, awaiting.group)}`));
  };
  const interrupt = (): void => giveUp('INTERRUPTED', 'Stopped waiting; the job goes on.');
  const tooLong = (): void =>
    giveUp('MAX_WAIT', `No outcome within ${formatDuration(maxWait ?? 0)}; the job goes on.`);
  const timer = maxWait && setTimeout(tooLong, Math.min(maxWait, MAX_TIMER_MS));
  const line = new StatusLine(!!awaiting.narrates && !json);
  const nextIds = async (): Promise<readonly string[]> => {
    const ids = await awaiting.nextIds();
    for (const id of ids) asked.add(id);
    return ids;
  };
  const onEnd = (state: JobState): boolean | undefined => {
    line.remove(state.job_id);
    if (any && awaiting.takes?.(state) === false) return false;
    ended.set(state.job_id, state);
    printState(state, json);
    return any;
  };
  process.once('SIGINT', interrupt);
  // Only now, so that whoever has seen the job's id can count on Ctrl-C.
  if (awaiting.greeting) tell(awaiting.greeting);
  const all = await waitForMany(mesh, nextIds, {
    final,
    until,
    signal: stop.signal,
    onState: (state) => line.show(state),
    onEnd,
  }).finally(() => {
    line.stop();
    clearTimeout(timer);
    process.off('SIGINT', interrupt);
  });
  const halted = any && ended.size > 0 ? undefined : all.find(({ reason }) => reason === 'halted');
  if (halted)
    tell(`${halted.detail} Carry on with "jobwire resume --group ${quote(halted.group ?? '')}".`);
  const states = [...asked].flatMap((id) => ended.get(id) ?? []);
  const statuses: number[] = [];
  for (const state of states) {
    const { job_id, status } = state;
    if (states.length === 1) await tellFailure(mesh, state, json);
    const invalid =
      status === 'completed' &&
      flags.validate &&
      !(await passesValidation(mesh, flags.validate, job_id));
    statuses.push(exitStatusOf(invalid ? 'error' : status));
  }
  process.exitCode =
    statuses.find((status) => status !== 0) ?? (halted ? exitStatusOf(halted.status) : 0);
  return halted ? [...states, halted] : states;
}
