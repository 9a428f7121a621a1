import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { Mesh } from '../../client/mesh.ts';
import { openSession, type Session } from '../../client/session.ts';
import { parseJson } from '../../protocol/basics.ts';
import type { JobState } from '../../protocol/state.ts';
import { accountOf } from '../../views/account.ts';
import { type Fleet, isCurrent, type Surroundings } from '../../views/fleet.ts';
import { isScreen, paint } from '../../views/layout.ts';
import { surroundingsFrom, wholeFleet } from '../../views/source.ts';
import { frameOf, inReadingOrder } from '../../views/top-frame.ts';
import type { ClientFlags } from '../flags/common.ts';
import { clientCommand } from '../flags/common.ts';
import { print, printJson } from '../terminal/printing.ts';
import { addPeriodFlags } from './report.ts';

interface TopFlags extends ClientFlags {
  readonly since: number;
  readonly group?: string;
  readonly once?: boolean;
}

const REFRESH_MS = 1000;
const ANSWER_MS = 2000;
// The alternate screen, with no cursor and no wrapping.
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l';
const QUIT_KEYS = ['q', 'Q', '\x03', '\x04'];
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

function prune(jobs: Map<string, JobState>, { since, group }: TopFlags): void {
  for (const [id, state] of jobs) {
    const wanted = group === undefined || state.group === group;
    if (!wanted || !isCurrent(state, Date.now() - since)) jobs.delete(id);
  }
}

/** Gives the way back. */
function takeTerminal(quit: () => void, redraw: () => void): () => void {
  const { stdin, stdout } = process;
  const onKeys = (keys: Buffer): void => {
    if (QUIT_KEYS.some((key) => keys.includes(key))) quit();
  };
  const restore = (): void => {
    process.off('exit', restore);
    stdout.off('resize', redraw).write(LEAVE);
    if (stdin.isTTY) stdin.off('data', onKeys).setRawMode(false).pause();
  };
  process.on('exit', restore);
  for (const signal of SIGNALS) process.once(signal, quit);
  if (stdin.isTTY) stdin.setRawMode(true).on('data', onKeys);
  stdout.on('resize', redraw).write(ENTER);
  return restore;
}

async function watch(session: Session, first: Fleet, flags: TopFlags): Promise<void> {
  const { connection } = session;
  const jobs = new Map(first.jobs);
  let around: Surroundings = first;
  let heardAt = new Date();
  let answers = true;
  await connection.subscribe(connection.topics.of('state', '+'), (_topic, payload) => {
    const state = parseJson<JobState>(payload);
    if (state && state.revision >= (jobs.get(state.job_id)?.revision ?? 0))
      jobs.set(state.job_id, state);
  });
  const draw = (): void => {
    prune(jobs, flags);
    const time = heardAt.toTimeString().slice(0, 8);
    const title = answers
      ? paint('dim', `jobwire at ${connection.address.url}  ${time}  q quits`)
      : paint('red', `The mesh does not answer. This is how it stood at ${time}.  q quits`);
    const size = { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
    const lines = frameOf({ ...around, jobs, nowMs: Date.now() }, title, size);
    const rows = Array.from({ length: size.rows }, (_, at) => `\x1b[2K${lines[at] ?? ''}`);
    process.stdout.write(`\x1b[H${rows.join('\r\n')}`);
  };
  const quit = new AbortController();
  const restore = takeTerminal(() => quit.abort(), draw);
  // One question at a time, however long the mesh is away.
  const refresh = async (): Promise<void> => {
    const late = setTimeout(() => {
      answers = false;
      draw();
    }, ANSWER_MS);
    const asking = { signal: quit.signal, patient: true };
    await session.requests.query('bridges', {}, asking).finally(() => clearTimeout(late));
    around = await surroundingsFrom(new Mesh(session)).catch(() => around);
    [answers, heardAt] = [true, new Date()];
  };
  try {
    for (;;) {
      draw();
      await sleep(REFRESH_MS, undefined, { signal: quit.signal });
      await refresh();
    }
  } catch (error) {
    if (!quit.signal.aborted) throw error;
  } finally {
    restore();
  }
}

async function runTop(flags: TopFlags): Promise<void> {
  const session = await openSession(flags);
  const mesh = new Mesh(session);
  try {
    const whole = await wholeFleet(mesh);
    const fleet = { ...whole, jobs: new Map(whole.jobs) };
    prune(fleet.jobs, flags);
    if (flags.json)
      printJson({
        jobs: inReadingOrder(fleet).map((state) => ({
          ...state,
          account: accountOf(state, fleet),
        })),
        agents: fleet.agents,
      });
    else if (isScreen() && !flags.once) await watch(session, fleet, flags);
    else print(frameOf(fleet, `jobwire at ${session.connection.address.url}`).join('\n').trimEnd());
  } finally {
    await mesh.close();
  }
}

export function addTop(program: Command): void {
  addPeriodFlags(clientCommand(program, 'top', 'watch jobs and agents, with what needs you first'))
    .option('--once', 'print one snapshot, as it does in a pipe')
    .action(runTop);
}
