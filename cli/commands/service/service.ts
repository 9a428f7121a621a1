import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { join as shellLine } from 'shlex';
import writeFileAtomic from 'write-file-atomic';
import { errnoOf, JobwireError } from '../../../protocol/errors.ts';
import { makeHome } from '../../parts/store.ts';
import { SELF } from '../../self.ts';
import { print, printJson, printResult, tell } from '../../terminal/printing.ts';
import { launchOf, secretPaths } from './launch.ts';
import { launchd } from './launchd.ts';
import { type Argv, MARK, type Supervisor } from './supervisor.ts';
import { systemd } from './systemd.ts';

export interface ServiceFlags {
  readonly manager?: 'systemd' | 'launchd';
  readonly start?: boolean;
  readonly json?: boolean;
}

const CONTROL_MS = 100_000;
const LEAVING_MS = 30_000;
const POLL_MS = 250;
const NOT_RUNNING = 3;

function supervisorOf({ manager }: ServiceFlags): Supervisor {
  return (manager ? manager === 'launchd' : process.platform === 'darwin') ? launchd() : systemd();
}

function control([program, ...args]: Argv): Promise<{ stdout: string; failure?: string }> {
  return new Promise((resolve) => {
    execFile(program, args, { timeout: CONTROL_MS }, (error, stdout, stderr) => {
      const why = errnoOf(error) === 'ENOENT' ? `there is no ${program}` : stderr.trim();
      resolve({ stdout, failure: error ? why || `exit status ${error.code}` : undefined });
    });
  });
}

async function isRunning({ probe, runningSign }: Supervisor): Promise<boolean> {
  return runningSign.test((await control(probe)).stdout);
}

/** The file's text, if there is one. */
function readOurs({ path }: Supervisor): string | undefined {
  const text = existsSync(path) ? readFileSync(path, 'utf8') : undefined;
  if (text === undefined || text.includes(MARK)) return text;
  throw new JobwireError('CONFLICT', `jobwire did not write ${path}. Move it away first.`);
}

async function stop(supervisor: Supervisor): Promise<void> {
  const { failure } = await control(supervisor.stop);
  if (failure && !(await isRunning(supervisor))) return;
  // launchctl may return while the service is still leaving, and cannot load it again until then.
  for (let waitedMs = 0; !failure && waitedMs < LEAVING_MS; waitedMs += POLL_MS) {
    if ((await control(supervisor.probe)).failure) return;
    await sleep(POLL_MS);
  }
  const message = `The service did not stop (${failure ?? 'it is still loaded'}). Try "${shellLine([...supervisor.stop])}".`;
  throw new JobwireError('CANNOT_RUN', message);
}

async function start({ start: steps, path }: Supervisor): Promise<void> {
  for (const step of steps) {
    const { failure } = await control(step);
    if (!failure) continue;
    const all = steps.map((argv) => shellLine([...argv])).join(' && ');
    const message = `${path} is written, but not started (${failure}). From a login session, run: ${all}`;
    throw new JobwireError('CANNOT_RUN', message);
  }
}

export async function install(part: Command, words: string[], flags: ServiceFlags): Promise<void> {
  const launch = launchOf(part, words);
  const supervisor = supervisorOf(flags);
  const { path, logs, advice } = supervisor;
  if (readOurs(supervisor) !== undefined && flags.start) await stop(supervisor);
  makeHome();
  for (const secret of launch.secrets)
    await writeFileAtomic(secret.path, secret.text, { mode: 0o600 });
  mkdirSync(dirname(path), { recursive: true });
  await writeFileAtomic(path, supervisor.render(launch), { mode: 0o644 });
  if (flags.start) await start(supervisor);
  if (flags.json) printJson({ path, started: flags.start, argv: launch.argv, env: launch.env });
  else print(`${path}: ${flags.start ? 'installed and started' : 'written'}`);
  if (flags.start) tell(`Check it with "jobwire doctor". Its log: ${logs}`);
  if (flags.start && advice) tell(advice);
  if (SELF[1].includes('/_npx/'))
    tell("This jobwire lies in npx's cache, which may be emptied. Install it, and run this again.");
}

export async function status(flags: ServiceFlags): Promise<void> {
  const supervisor = supervisorOf(flags);
  const { path, logs, argvIn } = supervisor;
  const text = readOurs(supervisor);
  const installed = text !== undefined;
  const running = installed && (await isRunning(supervisor));
  const current = installed && SELF.every((word, at) => argvIn(text)[at] === word);
  if (flags.json) printJson({ path, installed, running, current });
  else print(`${path}: ${installed ? (running ? 'running' : 'not running') : 'not installed'}`);
  if (installed && !running) tell(`Its log says why: ${logs}`);
  if (installed && !current)
    tell('It runs another jobwire or Node than this one. Run "jobwire service install" again.');
  if (!running) process.exitCode = NOT_RUNNING;
}

export async function uninstall(flags: ServiceFlags): Promise<void> {
  const supervisor = supervisorOf(flags);
  const { path } = supervisor;
  const removed = readOurs(supervisor) !== undefined;
  if (removed) {
    await stop(supervisor);
    for (const file of [path, ...Object.values(secretPaths())]) rmSync(file, { force: true });
  }
  printResult({ path, removed }, flags.json, `${path}: ${removed ? 'removed' : 'not installed'}`);
}
