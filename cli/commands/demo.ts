import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { withNote } from '../../agents-bridge/note.ts';
import type { Mesh } from '../../client/mesh.ts';
import { withMesh } from '../../client/one-off.ts';
import { DEFAULT_PREFIX } from '../../protocol/basics.ts';
import { JobwireError } from '../../protocol/errors.ts';
import { exitStatusOf } from '../../protocol/statuses.ts';
import { gistOf, statusText } from '../../views/job-text.ts';
import { readRecord } from '../parts/running-mesh.ts';
import { SELF } from '../self.ts';
import { print } from '../terminal/printing.ts';

const PROMPT = 'Review the parser, and take 4 seconds over it.';
const IDLE_TIMEOUT_MS = 2000;

async function delegate(
  mesh: Mesh,
  url: string,
  workdir: string,
  agent: ChildProcess,
): Promise<void> {
  const { job_id: jobId } = await mesh.submit({
    prompt: PROMPT,
    workdir,
    idleTimeoutMs: IDLE_TIMEOUT_MS,
  });
  print(`Job ${jobId} goes to the sample agent: "${PROMPT}"`);
  print('Its idle limit is 2s, so the agent will be given up on while it is still at work.\n');
  const note = { argv: SELF, url, prefix: DEFAULT_PREFIX, jobId, attempt: 1, workdir };
  agent.stdin?.end(`${withNote(PROMPT, note)}\r`);
  const last = await mesh.wait(jobId, {
    final: true,
    signal: AbortSignal.timeout(60_000),
    onState: (state) =>
      print(
        `  ${state.updated_at.slice(11, 19)}  ${statusText(state).padEnd(34)} ${gistOf(state)}`.trimEnd(),
      ),
  });
  process.exitCode = exitStatusOf(last.status);
  print(
    `\nA timeout is a guess and a report is a fact, so "jobwire wait --final" exits ${process.exitCode}.`,
  );
}

/** A whole mesh in a temporary folder. The agent is fed through a pipe, so no tmux is needed. */
async function runDemo(): Promise<void> {
  const home = mkdtempSync(join(tmpdir(), 'jobwire-demo-'));
  for (const name of Object.keys(process.env))
    if (name.startsWith('JOBWIRE_')) delete process.env[name];
  process.env.JOBWIRE_HOME = home;
  const [node, bin] = SELF;
  const start = (...args: string[]): ChildProcess => spawn(node, [bin, ...args], { stdio: 'pipe' });
  const up = start('up', '--port', '0', '--http-port', '0', '--no-bridge');
  const agent = start('sample-agent');
  const ended = Promise.all([once(up, 'close'), once(agent, 'close')]);
  try {
    await Promise.race([up.stdout && once(up.stdout, 'data'), once(up, 'exit')]);
    const url = readRecord()?.url;
    if (!url) throw new JobwireError('INTERNAL', `The mesh did not start: ${up.stderr?.read()}`);
    print(`A mesh is up at ${url}, on the embedded store.`);
    await withMesh({ url, home }, (mesh) => delegate(mesh, url, home, agent));
  } finally {
    up.kill();
    agent.kill();
    await ended;
    rmSync(home, { recursive: true, force: true });
  }
}

export function addDemo(program: Command): void {
  program
    .command('demo')
    .description('see a late completion reconciled, in a throwaway mesh')
    .action(runDemo);
}
