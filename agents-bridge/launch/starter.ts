import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { inheritedVariables } from '../../client/processes/environment.ts';
import { JobwireError } from '../../protocol/errors.ts';
import type { LaunchPlan } from '../../protocol/launches.ts';
import { runSchema } from '../../protocol/runs.ts';
import { briefingFor } from '../headless/briefing.ts';
import { GENERIC } from '../panes/generic.ts';
import type { Multiplexer } from '../panes/multiplexer.ts';
import { readerOf } from '../panes/pane-watch.ts';
import type { Readers } from '../panes/reading.ts';
import { commandOf, kindOf } from './command.ts';
import type { LaunchFolder } from './folder.ts';
import type { RunnerPlan } from './runner.ts';

/** A multiplexer that is just leaving, or was just killed, takes a pane at the next try. */
const OPEN_TRIES = 4;
const OPEN_PAUSE_MS = 500;

export interface StarterOptions {
  /** The preferred one first. */
  readonly multiplexers: readonly Multiplexer[];
  readonly readers: () => Readers;
  /** How to start jobwire, the runner of a headless launch, and its watchdog. */
  readonly self: readonly string[];
  readonly runnerArgv: readonly string[];
  readonly watchdogArgv: readonly string[];
}

export interface StartRequest {
  readonly plan: LaunchPlan;
  /** For its pane. */
  readonly name: string;
  /** The variables that say whose agent it is. */
  readonly variables: Readonly<Record<string, string>>;
  /** For a headless launch. */
  readonly prompt?: string;
  readonly jobId?: string;
}

function cannotRun(message: string): JobwireError {
  return new JobwireError('CANNOT_RUN', message);
}

async function startInPane(
  folder: LaunchFolder,
  argv: readonly string[],
  request: StartRequest,
  kind: string,
  options: StarterOptions,
): Promise<void> {
  const { multiplexers } = options;
  const multiplexer = multiplexers.find((one) => one.suits?.(kind) ?? true) ?? multiplexers.at(-1);
  for (let tries = 1; multiplexer && !folder.has('pid'); tries++) {
    const failure = await multiplexer.open({ name: request.name, argv });
    if (!failure) return;
    // A pane that an earlier start of the bridge opened may be about to run the script.
    await sleep(OPEN_PAUSE_MS);
    if ((failure.lasts || tries === OPEN_TRIES) && folder.seal()) throw cannotRun(failure.why);
  }
}

async function startHeadless(
  folder: LaunchFolder,
  [program = '', ...args]: readonly string[],
): Promise<void> {
  const log = openSync(folder.pathOf('log'), 'a', 0o600);
  try {
    // In a session of its own it outlives the bridge (S1).
    const child = spawn(program, args, {
      cwd: '/',
      env: {},
      detached: true,
      stdio: ['ignore', 'ignore', log],
    });
    child.unref();
    await once(child, 'spawn');
  } finally {
    closeSync(log);
  }
}

/** Starts the script of a launch. It may be called again, since only one script ever starts the agent. */
export async function start(
  folder: LaunchFolder,
  request: StartRequest,
  options: StarterOptions,
): Promise<void> {
  const { agent, workdir, conversation, headless } = request.plan;
  const kind = kindOf(agent);
  if (!statSync(workdir, { throwIfNoEntry: false })?.isDirectory())
    throw cannotRun(
      `The workdir ${workdir} is not a folder on the bridge's host. Create it, or correct --workdir.`,
    );
  const readers = options.readers();
  if (!headless && !readerOf(kind, readers))
    throw cannotRun(
      `No profile is called ${kind}. As its kind, use one of ${[...readers.kinds, GENERIC.kind].join(', ')}.`,
    );
  folder.make();
  const inherited = { ...inheritedVariables(), ...request.variables, JOBWIRE_LAUNCH: folder.path };
  const setting = {
    workdir,
    conversation,
    env: inherited,
    folder: folder.path,
    self: options.self,
  };
  const command = await commandOf(agent, { ...setting, headless: headless !== null });
  const env = { ...inherited, ...command.env };
  const [program = ''] = command.argv;
  if (!headless) {
    const argv = folder.writeScript(
      { argv: command.argv, env, workdir, inPane: true },
      { program, kind },
    );
    return startInPane(folder, argv, request, kind, options);
  }
  const { prompt = '', jobId = '' } = request;
  const given = headless.run;
  const briefing = briefingFor(command.format, given ? prompt : '', jobId, workdir);
  const run = runSchema.parse(
    given
      ? { ...given, input: (given.input ?? '') + briefing.input }
      : { ...command, input: prompt },
  );
  // A command from "jobwire run" is run as it stands, so it begins afresh.
  const plan: RunnerPlan = {
    ...headless,
    run,
    resumes: command.resumes && !given,
    conversation,
    watchdogArgv: options.watchdogArgv,
  };
  folder.write('plan.json', JSON.stringify(plan));
  const runner = {
    argv: options.runnerArgv,
    env: { ...env, ...briefing.variables },
    workdir,
    inPane: false,
  };
  return startHeadless(
    folder,
    folder.writeScript(runner, { program: run.argv[0] ?? '', kind: null }),
  );
}
