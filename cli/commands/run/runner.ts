import { isUtf8 } from 'node:buffer';
import { fstatSync } from 'node:fs';
import { hostname } from 'node:os';
import { Readable } from 'node:stream';
import { join as quote } from 'shlex';
import { formatOf } from '../../../agents-bridge/headless/decoders/format.ts';
import { RecordedInput } from '../../../agents-bridge/headless/recorded-input.ts';
import { Runner } from '../../../agents-bridge/headless/runner.ts';
import { Mesh } from '../../../client/mesh.ts';
import { openSession, type Session } from '../../../client/session.ts';
import { type SubmitOptions, submitJob } from '../../../client/submit.ts';
import { MAX_PROMPT_BYTES } from '../../../protocol/basics.ts';
import { badUsage, EXIT_STATUS, JobwireError } from '../../../protocol/errors.ts';
import type { Task } from '../../../protocol/queries.ts';
import type { Run } from '../../../protocol/runs.ts';
import type { JobState } from '../../../protocol/state.ts';
import { exitStatusOf } from '../../../protocol/statuses.ts';
import { gistOf, statusText } from '../../../views/job-text.ts';
import type { ClientFlags } from '../../flags/common.ts';
import { WATCHDOG } from '../../self.ts';
import { printJson, printResult, tell } from '../../terminal/printing.ts';
import { goOnWithoutOutput, STOP_SIGNALS } from '../../terminal/streams.ts';
import { tellFailure } from '../wait/failure.ts';

const SIGNALS = [...STOP_SIGNALS, 'SIGQUIT', 'SIGUSR1', 'SIGUSR2', 'SIGWINCH'] as const;

export interface RunFlags extends ClientFlags, Omit<SubmitOptions, 'prompt'> {
  readonly format?: string;
  readonly detach?: boolean;
  readonly retries: number;
  readonly acceptPartial?: boolean;
  readonly firstOutputTimeout?: number;
  readonly maxTokens?: number;
  readonly maxCost?: number;
}

/** Runs the attempt that `state` names, and exits with the job's outcome. */
async function carryOut(
  session: Session,
  state: JobState,
  task: Task,
  input: RecordedInput | undefined,
  json: boolean | undefined,
): Promise<void> {
  const { run, limits } = task;
  if (!run) return;
  const stdout = json ? process.stderr : process.stdout;
  goOnWithoutOutput();
  const stdin = fstatSync(0);
  const unread =
    stdin.isFIFO() || (stdin.isFile() && stdin.size > 0) ? Promise.resolve() : undefined;
  const unstoredInput = run.input === undefined ? (input?.begun ?? unread) : undefined;
  const runner = new Runner(
    { session, run, limits, input, unstoredInput, stdout, watchdogArgv: WATCHDOG, tell },
    state,
  );
  let interrupted = false;
  const forward = (name: NodeJS.Signals): void => {
    interrupted ||= name === 'SIGINT';
    runner.signal(name);
  };
  for (const name of SIGNALS) process.on(name, forward);
  tell(
    `job ${state.job_id}${state.reason === 'after' || state.reason === 'reserving' ? ` waits (${state.reason})` : ''}`,
  );
  await runner.run();
  for (const name of SIGNALS) process.off(name, forward);

  const last = await new Mesh(session).wait(state.job_id);
  if (json) printJson(last);
  else
    tell(`${last.job_id} ${statusText(last)} ${last.status === 'completed' ? '' : gistOf(last)}`);
  await tellFailure(new Mesh(session), last, json);
  process.exitCode =
    interrupted && last.status === 'cancelled'
      ? EXIT_STATUS.INTERRUPTED
      : exitStatusOf(last.status);
}

/** A plain command that runs once keeps our stdin to itself: reading ahead would take what is not its. */
function recordStdin(format: string, retries: number): RecordedInput | undefined {
  const wanted = (format !== 'text' || retries > 0) && !fstatSync(0).isCharacterDevice();
  return wanted ? new RecordedInput(process.stdin) : undefined;
}

function runOf(argv: string[], flags: RunFlags, input: string | undefined): Run {
  return {
    argv,
    format: flags.format ?? formatOf(argv),
    retries: flags.retries,
    input,
    accept_partial: flags.acceptPartial ?? false,
    first_output_timeout_ms: flags.firstOutputTimeout,
    max_tokens: flags.maxTokens,
    max_cost_usd: flags.maxCost,
  };
}

function submitRun({ requests }: Session, run: Run, flags: RunFlags): Promise<JobState> {
  const { argv, format, input = '' } = run;
  // The run holds all of it. This is for people to read.
  const prompt = `${quote(argv)}\n${input}`.slice(0, MAX_PROMPT_BYTES / 4);
  const agent = format === 'text' ? undefined : format;
  const start = flags.detach
    ? [{ name: agent ?? 'command', command: argv.slice(0, 1), format }]
    : undefined;
  return submitJob(requests, { ...flags, prompt, agent, start }, run);
}

/** The command runs later and elsewhere, so all of its input is read now. A socket or terminal is none. */
async function inputToStore(): Promise<string | undefined> {
  const stdin = fstatSync(0);
  if (!stdin.isFIFO() && !stdin.isFile())
    return (await recordStdin('', 0)?.readAhead())?.toString();
  return (await import('../../../client/text-file.ts')).readTextFile(
    '-',
    'The input',
    MAX_PROMPT_BYTES,
  );
}

async function detach(argv: string[], flags: RunFlags): Promise<void> {
  const run = runOf(argv, flags, await inputToStore().finally(() => process.stdin.destroy()));
  await (await import('../../parts/mesh-on-demand.ts')).ensureMesh(flags);
  const session = await openSession(flags);
  const state = await submitRun(session, run, flags).finally(() => session.connection.close());
  printResult(state, flags.json, state.job_id);
}

export async function runCommand(argv: string[], flags: RunFlags): Promise<void> {
  const { retries, format = formatOf(argv) } = flags;
  // In a folder that has been removed this fails now, before there is a job.
  if (!flags.workdir) process.cwd();
  if (flags.detach) return detach(argv, flags);
  if ((flags.restarts ?? flags.bridge ?? flags.limitWaitMs) !== undefined)
    throw badUsage('--restarts, --limit-wait and --bridge go with --detach.');
  const session = await openSession(flags);
  const input = recordStdin(
    format,
    retries + (flags.check || flags.land || flags.worktree ? (flags.fixes ?? 1) : 0),
  );
  try {
    const piped = await input?.readAhead();
    const run = runOf(argv, flags, piped && isUtf8(piped) ? piped.toString() : undefined);
    const state = await submitRun(session, run, flags);
    const task = await session.requests.query('task', { job_id: state.job_id });
    await carryOut(session, state, task, input, flags.json);
  } finally {
    if (input) process.stdin.destroy();
    await session.connection.close();
  }
}

/** Input that was not stored must be given again, or the retry would be another task. */
async function inputAgain(jobId: string, run: Run): Promise<RecordedInput | undefined> {
  const input = recordStdin(run.format, run.retries);
  await input?.readAhead();
  if (!fstatSync(0).isCharacterDevice() && !input?.isEmpty) return input;
  if (input) process.stdin.destroy();
  const message = `Job ${jobId} had piped input that was not stored, because it came late, was large or was not text, or the command read it itself. Give it again: "jobwire retry ${jobId} < FILE".`;
  throw new JobwireError('CONFLICT', message);
}

/** The next attempt of a headless job runs here, in the folder of the first. */
export async function runAgain(
  session: Session,
  jobId: string,
  task: Task,
  flags: ClientFlags & { key?: string; message?: string },
): Promise<void> {
  const { host, input } = task.run ?? {};
  if (host !== hostname()) {
    const message = `Job ${jobId} is a command that ran on ${host}. Retry it there.`;
    throw new JobwireError('CONFLICT', message);
  }
  const given = task.run && task.unstored_input ? await inputAgain(jobId, task.run) : undefined;
  try {
    const state = await new Mesh(session).retry(jobId, flags);
    const stored =
      input === undefined ? given : new RecordedInput(Readable.from([Buffer.from(input)]));
    await carryOut(session, state, task, stored, flags.json);
  } finally {
    if (given) process.stdin.destroy();
  }
}
