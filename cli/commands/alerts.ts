import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import type { Requests } from '../../client/requests.ts';
import { openSession } from '../../client/session.ts';
import { pages } from '../../client/team/team.ts';
import { badUsage, JobwireError } from '../../protocol/errors.ts';
import type { Alert } from '../../protocol/state.ts';
import { oneLine } from '../../views/safe-text.ts';
import type { ClientFlags } from '../flags/common.ts';
import { clientCommand, wholeNumber } from '../flags/common.ts';
import { duration, durationFlag } from '../flags/durations.ts';
import { printResult, tell } from '../terminal/printing.ts';
import { STOP_SIGNALS } from '../terminal/streams.ts';
import { commandOutlet, deliver, type Outlet, webhookOutlet } from './alerts/outlets.ts';

interface AlertFlags extends ClientFlags {
  readonly since?: number;
  readonly after?: number;
  readonly exec?: string;
  readonly webhook?: string | true;
  readonly timeout: number;
  readonly follow?: boolean;
}

const POLL_MS = 500;
/** How far this host's clock may be ahead of the mesh's. */
const SKEW_MS = 3_600_000;

/** A `seq` is about the time in microseconds. */
function seqBefore(agoMs: number): number {
  return Math.max(0, Math.floor(Date.now() - agoMs) * 1000 - 1);
}

/** Reads the store and not the topic, which loses what is published while a client is away. */
async function* alertsAfter(
  requests: Requests,
  seq: number,
  follow: boolean,
  signal: AbortSignal,
): AsyncGenerator<Alert> {
  const asking = { signal, patient: follow };
  for (let last = seq; ; await sleep(POLL_MS, undefined, { signal })) {
    for await (const alert of pages((after) => requests.query('alerts', { after }, asking), last)) {
      last = alert.seq;
      yield alert;
    }
    if (!follow) return;
  }
}

async function startOf(
  requests: Requests,
  flags: AlertFlags,
  signal: AbortSignal,
): Promise<number> {
  if (flags.after !== undefined) return flags.after;
  if (flags.since !== undefined) return seqBefore(flags.since);
  let last = seqBefore(SKEW_MS);
  for await (const { seq } of alertsAfter(requests, last, false, signal)) last = seq;
  return last;
}

function planOf(flags: AlertFlags): { follow: boolean; outlets: Outlet[] } {
  const { exec, webhook } = flags;
  const looksBack = flags.since !== undefined || flags.after !== undefined;
  const follow = flags.follow ?? (!looksBack || exec !== undefined || webhook !== undefined);
  if (!follow && !looksBack)
    throw badUsage('With --no-follow, say where to start: --since or --after.');
  if (exec?.trim() === '') throw badUsage('Give --exec a command.');
  // A look back must not send the night's alerts again just because the variable is set.
  const inherited = (follow || webhook === true) && process.env.JOBWIRE_WEBHOOK;
  const url = typeof webhook === 'string' ? webhook : inherited || (webhook && '');
  const outlets = [
    ...(exec === undefined ? [] : [commandOutlet(exec)]),
    ...(url === undefined ? [] : [webhookOutlet(url)]),
  ];
  return { follow, outlets };
}

async function show(alert: Alert, json: boolean | undefined, signal: AbortSignal): Promise<void> {
  const { at, kind, job_id, detail } = alert;
  printResult(alert, json, `${at}  ${kind.padEnd(11)}  ${job_id ?? '-'}  ${oneLine(detail, 400)}`);
  if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain', { signal });
}

async function relayAlerts(flags: AlertFlags): Promise<void> {
  const { follow, outlets } = planOf(flags);
  const { connection, requests } = await openSession(flags);
  const stop = new AbortController();
  const { signal } = stop;
  for (const name of STOP_SIGNALS) process.once(name, () => stop.abort());
  const takers = [
    (alert: Alert) => show(alert, flags.json, signal),
    ...outlets.map((outlet) => async (alert: Alert) => {
      if (!(await deliver(outlet, alert, flags.timeout, signal)) && !follow) process.exitCode = 1;
    }),
  ];
  try {
    const start = await startOf(requests, flags, signal);
    if (follow) tell(`Following the alerts of ${connection.address.url}.`);
    // Each has its own place in the store, so a slow one holds up no other and needs no queue.
    await Promise.all(
      takers.map(async (take) => {
        for await (const alert of alertsAfter(requests, start, follow, signal)) await take(alert);
      }),
    );
  } catch (error) {
    if (!signal.aborted) throw error;
    if (!follow) throw new JobwireError('INTERRUPTED', 'Stopped before the last alert.');
  } finally {
    stop.abort();
    await connection.close();
  }
}

export function addAlerts(program: Command): void {
  const since = new Option('--since <duration>', 'start this far back').argParser(duration);
  clientCommand(program, 'alerts', 'follow the alerts, and pass them on')
    .addOption(since.conflicts('after'))
    .option('--after <seq>', 'start after the alert with this seq', wholeNumber)
    .option('--exec <command>', 'run this in sh for each alert, with its JSON on stdin')
    .option('--webhook [url]', 'POST each alert here; pass a secret URL in JOBWIRE_WEBHOOK')
    .addOption(durationFlag('--timeout', 'for each try of a command or webhook', '10s'))
    .option('--follow', 'go on until stopped')
    .option('--no-follow', 'end after the stored alerts')
    .addHelpText(
      'after',
      '\n--since or --after alone prints what is stored, sends nothing and ends. All else follows.',
    )
    .action(relayAlerts);
}
