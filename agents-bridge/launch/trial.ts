import { accessSync, constants } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { inheritedVariables } from '../../client/processes/environment.ts';
import { orUndefined } from '../../protocol/errors.ts';
import type { AgentSpec } from '../../protocol/launches.ts';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { runSchema } from '../../protocol/runs.ts';
import { AGENTS } from '../agents/agent.ts';
import { Attempt } from '../headless/attempt.ts';
import { isUsageLimit } from '../headless/decoders/failure.ts';
import { commandOf, kindOf } from './command.ts';

const PROMPT = 'This only tests that you are signed in. Use no tool, and answer with the word OK.';
const PATIENCE_MS = 90_000;
const MAX_LOG_LENGTH = 2000;

export function isInstalled(program: string, folder: string = '.'): boolean {
  const places = program.includes('/') ? [folder] : (process.env.PATH ?? '').split(delimiter);
  return places.some((place) =>
    orUndefined(() => accessSync(resolve(place, program), constants.X_OK) ?? true),
  );
}

export interface TrialParts {
  readonly self: readonly string[];
  readonly watchdogArgv: readonly string[];
}

/** Only a real request shows that a login still holds. It is made in an empty folder. */
async function askModel(
  spec: AgentSpec,
  folder: string,
  { self, watchdogArgv }: TrialParts,
): Promise<{ why: string; screen: string } | undefined> {
  const env = inheritedVariables();
  const command = await commandOf(
    { ...spec, format: undefined },
    { headless: true, conversation: null, workdir: folder, folder, env, self },
  );
  let screen = '';
  const sink = (keep: boolean): Writable =>
    new Writable({
      write: (chunk, _encoding, done) => {
        if (keep) screen = (screen + chunk).slice(-MAX_LOG_LENGTH);
        done();
      },
    });
  const ignore = (): void => undefined;
  const { result, stall, hasWorked } = await new Attempt({
    run: runSchema.parse(command),
    limits: { ...DEFAULT_LIMITS, stall_timeout_ms: PATIENCE_MS, on_stall: 'fail' },
    spent: null,
    beats: { progress: ignore, usage: ignore, stall: ignore, sendSoon: ignore, stderr: ignore },
    job: { jobId: '', workdir: folder },
    stdout: sink(false),
    command: {
      watchdogArgv,
      cwd: folder,
      env: { ...env, ...command.env },
      input: Readable.from([Buffer.from(PROMPT)]),
      stderr: sink(true),
    },
  }).run();
  // A usage limit ends by itself, and only a signed-in agent is told of one.
  if (result?.ok || hasWorked || isUsageLimit(result?.error ?? '')) return undefined;
  return {
    why: `${spec.name} gets no answer from its model. ${result?.error ?? stall?.message} Run it by hand, and sign in.`,
    screen,
  };
}

/** Why this agent would not get through a job on this host, as far as that shows beforehand. */
export async function tryAgent(
  spec: AgentSpec,
  workdir: string,
  parts: TrialParts,
): Promise<{ why: string; screen?: string } | undefined> {
  const [program = kindOf(spec)] = spec.command ?? [];
  if (!isInstalled(program, workdir))
    return {
      why: `The program of ${spec.name}, "${program}", is not installed. Install it, or take that agent out.`,
    };
  // Nothing is known of what a program of the user's own would do with a prompt.
  if (spec.command || !AGENTS.get(kindOf(spec))?.launch) return undefined;
  const folder = await mkdtemp(join(tmpdir(), 'jobwire-'));
  return askModel(spec, folder, parts).finally(() => rm(folder, { recursive: true, force: true }));
}
