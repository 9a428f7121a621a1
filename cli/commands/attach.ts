import { spawnSync } from 'node:child_process';
import { hostname } from 'node:os';
import type { Command } from 'commander';
import { join as quote } from 'shlex';
import type { Mesh } from '../../client/mesh.ts';
import { withMesh } from '../../client/one-off.ts';
import { hasCode, JobwireError, messageOf } from '../../protocol/errors.ts';
import type { JobState } from '../../protocol/state.ts';
import { statusText } from '../../views/job-text.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { printResult, tell } from '../terminal/printing.ts';

function noPane(state: JobState): JobwireError {
  const { job_id: id, headless, final } = state;
  const problem = headless
    ? `Job ${id} is headless.`
    : `Job ${id} is ${statusText(state)}, and has no pane.`;
  const command = headless
    ? `output ${id} --follow`
    : final
      ? `logs ${id} --screens`
      : `explain ${id}`;
  return new JobwireError('UNKNOWN_TARGET', `${problem} See "jobwire ${command}".`);
}

function isStarting({ start, headless, status, reason, target }: JobState): boolean {
  return (
    !!start &&
    !headless &&
    status === 'pending' &&
    (reason === 'stopping' || (reason === 'starting' && target === null))
  );
}

/** `id` is a job's, or the name of an agent. */
async function paneOf(mesh: Mesh, id: string): ReturnType<Mesh['inspect']> {
  const agents = await mesh.agents();
  let state: JobState;
  try {
    const first = await mesh.status(id);
    state = await mesh.waitUntil(first.leg ?? id, (now) => !isStarting(now));
  } catch (error) {
    const named = agents.find(({ name }) => name === id)?.target;
    if (hasCode(error, 'UNKNOWN_JOB') && named) return mesh.inspect(named);
    throw error;
  }
  // With several bridges, only this list says which of them has the pane.
  const target = agents.find(({ job_id }) => job_id === state.job_id)?.target ?? state.target;
  if (!target) throw noPane(state);
  return mesh
    .inspect(target)
    .catch((error: unknown) =>
      Promise.reject(hasCode(error, 'UNKNOWN_TARGET') ? noPane(state) : error),
    );
}

/** Inside tmux, a pane of the same server is switched to, and one of another is shown nested. */
function showHere(argv: readonly string[]): void {
  const socket = argv[1] === '-S' ? argv[2] : undefined;
  const isSameServer = process.env.TMUX?.startsWith(socket === undefined ? '' : `${socket},`);
  const [program = '', ...args] = argv.map((word) =>
    word === 'attach-session' && isSameServer ? 'switch-client' : word,
  );
  const env = isSameServer ? process.env : { ...process.env, TMUX: undefined };
  const { status, error } = spawnSync(program, args, { stdio: 'inherit', env });
  if (error)
    throw new JobwireError(
      'CANNOT_RUN',
      `Cannot run ${program} (${messageOf(error)}). Put it on your PATH.`,
    );
  process.exitCode = status ?? 1;
}

async function run(id: string, flags: ClientFlags): Promise<void> {
  const { attach, bridge, host, target } = await withMesh(flags, (mesh) => paneOf(mesh, id));
  if (!attach)
    throw new JobwireError(
      'CONFLICT',
      `The bridge ${bridge} is too old to say how to reach ${target}. Upgrade it.`,
    );
  const isHere = host === hostname();
  if (isHere && !flags.json && process.stdin.isTTY && process.stdout.isTTY) return showHere(attach);
  if (!flags.json)
    tell(isHere ? 'This is no terminal. In one, run:' : `The pane is on ${host}. There, run:`);
  printResult({ target, host, command: attach }, flags.json, quote([...attach]));
}

export function addAttach(program: Command): void {
  clientCommand(
    program,
    'attach <id>',
    "show the pane of a job's agent, or of a named agent, in this terminal",
  ).action(run);
}
