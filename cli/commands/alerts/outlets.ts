import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { httpUrlOf, postJson } from '../../../notify/post.ts';
import { formatDuration } from '../../../protocol/durations.ts';
import { badUsage, errnoOf } from '../../../protocol/errors.ts';
import type { Alert } from '../../../protocol/state.ts';
import { tell } from '../../terminal/printing.ts';

const TRIES = 3;
const FIRST_PAUSE_MS = 1000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

interface Failure {
  readonly why: string;
  /** Another try would meet the same answer. */
  readonly lasting?: boolean;
}

export interface Outlet {
  readonly name: string;
  send(json: string, signal: AbortSignal): Promise<Failure | undefined>;
}

export function commandOutlet(command: string): Outlet {
  const send: Outlet['send'] = async (json, signal) => {
    // In a group of its own, so that all of a pipeline that hangs can be ended.
    const child = spawn('/bin/sh', ['-c', command], {
      stdio: ['pipe', 2, 2],
      detached: true,
      env: { ...process.env, JOBWIRE_WEBHOOK: undefined },
    });
    child.stdin?.on('error', () => undefined).end(`${json}\n`);
    try {
      const [status, killedBy] = await once(child, 'exit', { signal });
      return status === 0 ? undefined : { why: killedBy ?? `exit status ${status}` };
    } catch (error) {
      if (child.pid && child.exitCode === null && child.signalCode === null)
        process.kill(-child.pid, 'SIGKILL');
      return { why: errnoOf(error) ?? 'it could not be started' };
    } finally {
      child.stdin?.destroy();
    }
  };
  return { name: 'command', send };
}

export function webhookOutlet(address: string): Outlet {
  const url = httpUrlOf(address);
  if (!url)
    throw badUsage('Give the webhook as an http or https URL, in --webhook or JOBWIRE_WEBHOOK.');
  const send: Outlet['send'] = async (body, signal) => {
    const failure = await postJson(url, body, signal);
    await failure?.reply?.body?.cancel().catch(() => undefined);
    const status = failure?.reply?.status ?? 500;
    return (
      failure && { why: failure.why, lasting: status < 500 && status !== 408 && status !== 429 }
    );
  };
  return { name: 'webhook', send };
}

/** Tells whether the outlet took the alert. Throws only when `stop` aborts. */
export async function deliver(
  outlet: Outlet,
  alert: Alert,
  timeoutMs: number,
  stop: AbortSignal,
): Promise<boolean> {
  for (let tries = 1; ; tries++) {
    stop.throwIfAborted();
    const limit = new AbortController();
    const abort = (): void => limit.abort();
    const timer = setTimeout(abort, Math.min(timeoutMs, LONGEST_TIMER_MS));
    stop.addEventListener('abort', abort);
    const failure = await outlet.send(JSON.stringify(alert), limit.signal);
    clearTimeout(timer);
    stop.removeEventListener('abort', abort);
    if (!failure) return true;
    stop.throwIfAborted();
    const why = limit.signal.aborted ? `no end within ${formatDuration(timeoutMs)}` : failure.why;
    const last = failure.lasting || tries === TRIES;
    const then = last
      ? `Given up; --after ${alert.seq - 1} starts with it again.`
      : 'Trying again.';
    tell(`The ${outlet.name} failed on alert ${alert.id} (${why}). ${then}`);
    if (last) return false;
    await sleep(tries * Math.min(FIRST_PAUSE_MS, timeoutMs), undefined, { signal: stop });
  }
}
