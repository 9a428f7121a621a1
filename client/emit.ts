import { unlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import {
  EVENTS,
  encode,
  type Hook,
  isTooDeep,
  MAX_JSON_DEPTH,
  MAX_MESSAGE_BYTES,
  NAME_PATTERN,
  NAME_RULE,
  type ReportEvent,
} from '../protocol/basics.ts';
import { errnoOf, JobwireError, whyUnwritten } from '../protocol/errors.ts';
import type { Report } from '../protocol/report.ts';
import type { Usage } from '../protocol/usage.ts';
import { greet } from './greeting.ts';
import { newId } from './ids.ts';
import { givenLogin, jobToken } from './logins.ts';
import { publishOnce } from './publish-once.ts';
import { isResult, receiptTopicOf } from './receipts.ts';
import { addressOf, type MeshOptions, topicsOf } from './settings.ts';
import { findWorkdir, isCollected, writeToSpool } from './spool.ts';

/** A collector adds the report's age, and the report must still fit. */
const COLLECTOR_BYTES = 64;

export interface EmitOptions {
  readonly jobId: string;
  readonly event: ReportEvent;
  readonly detail?: string;
  readonly data?: unknown;
  /** The answer, for `output`, when it is too long for `detail`. */
  readonly result?: string;
  readonly attempt?: number;
  /** With a result: a word for the job's `reason`. */
  readonly reason?: string;
  /** The attempt's running total. */
  readonly usage?: Usage;
  /** Use `ask`, which also waits for the decision. */
  readonly ask?: Report['ask'];
  /** For an agent's hook: which one this is. */
  readonly hook?: Hook;
  /** Where the job's spool is: by default it is looked for from here upward. Null for no spool. */
  readonly workdir?: string | null;
  readonly signal?: AbortSignal;
}

export type Emitted =
  /** The mesh has stored the report. */
  | { readonly id: string; readonly via: 'mesh' }
  /** It lies in `path` for a bridge or a waiter to collect, because of `cause`. */
  | { readonly id: string; readonly via: 'spool'; readonly path: string; readonly cause: string };

function payloadOf(options: EmitOptions, id: string): string {
  const { jobId, event, detail, data, result, attempt, reason, usage, hook, ask } = options;
  const refuse = (message: string): never => {
    throw new JobwireError('BAD_USAGE', message);
  };
  if (!NAME_PATTERN.test(jobId ?? '')) refuse(`A job id is ${NAME_RULE}.`);
  if (!EVENTS.includes(event)) refuse(`The event must be one of ${EVENTS.join(', ')}.`);
  if (attempt !== undefined && !(Number.isSafeInteger(attempt) && attempt > 0)) {
    refuse('The attempt must be a whole number from 1.');
  }
  if ([detail, result].some((text) => typeof (text ?? '') !== 'string')) {
    refuse('The detail and the result must be text. Send anything else as data.');
  }
  if (isTooDeep({ data })) refuse(`The data nests more than ${MAX_JSON_DEPTH} deep. Flatten it.`);
  const timestamp = new Date().toISOString();
  const payload = encode({
    job_id: jobId,
    id,
    event,
    attempt,
    timestamp,
    detail,
    data,
    result,
    reason,
    usage,
    hook,
    ask,
  });
  if (Buffer.byteLength(payload) > MAX_MESSAGE_BYTES - COLLECTOR_BYTES) {
    refuse(
      `The report is over the limit of ${MAX_MESSAGE_BYTES} bytes and was not sent. Leave the text in a file and report its path.`,
    );
  }
  return payload;
}

function workdirOf({ workdir, jobId }: EmitOptions): string | null | undefined {
  return workdir === undefined ? findWorkdir(process.cwd(), jobId) : workdir;
}

function spool(
  options: EmitOptions,
  id: string,
  payload: string,
): { path: string; workdir: string } | { why: string } {
  try {
    const workdir = workdirOf(options);
    if (!workdir) return { why: 'no spool of this job is in or above this folder' };
    return { path: writeToSpool(resolve(workdir), options.jobId, id, payload), workdir };
  } catch (error) {
    return { why: `the spool cannot be written (${whyUnwritten(error)})` };
  }
}

function unspool(path: string): void {
  try {
    unlinkSync(path);
  } catch (error) {
    // A collector may have been quicker.
    if (errnoOf(error) !== 'ENOENT') throw error;
  }
}

/** Whether the mesh knows who sent a report. */
export type Sent = 'known' | 'nameless';

/** P2: the spool first, then the network. Fails only if the report reached neither. */
export async function spoolAndSend(
  options: EmitOptions,
  send: (payload: string, spooledIn: string | undefined) => Promise<Sent>,
): Promise<Emitted> {
  options.signal?.throwIfAborted();
  const id = newId();
  const payload = payloadOf(options, id);
  const spooled = spool(options, id, payload);
  let sent: Sent;
  try {
    sent = await send(payload, 'path' in spooled ? spooled.workdir : undefined);
  } catch (error) {
    if (options.signal?.aborted || !(error instanceof JobwireError)) throw error;
    if ('path' in spooled) return { id, via: 'spool', path: spooled.path, cause: error.message };
    const message = `${error.message} The report was not kept: ${spooled.why}.`;
    throw new JobwireError(error.code, message, { cause: error });
  }
  // A job that passes its answer on takes a nameless report only from its spool.
  const keep =
    'path' in spooled && sent === 'nameless' && isCollected(spooled.workdir, options.jobId);
  if ('path' in spooled && !keep) unspool(spooled.path);
  return { id, via: 'mesh' };
}

async function sendOnce(
  options: EmitOptions & MeshOptions,
  payload: string,
  spooledIn: string | undefined,
): Promise<Sent> {
  const { jobId, signal } = options;
  const address = addressOf(options);
  const topics = topicsOf(options);
  const topic = topics.of('events', jobId);
  const message = { address, clientId: `emit-${newId()}`, topic, payload, signal };
  const workdir = workdirOf(options);
  const ofJob = workdir ? jobToken(workdir, jobId, options.attempt ?? 1) : undefined;
  const given = givenLogin(options, address);
  const safeguard = spooledIn !== undefined && isResult(payload);
  // Whose broker it is matters only with a secret to show or a result to safeguard.
  if (!(ofJob || given || safeguard) || (await greet(address, signal)).ours) {
    const token = ofJob ?? given?.password;
    await publishOnce({ ...message, token, protocolVersion: token ? 5 : 4 });
    return token ? 'known' : 'nameless';
  }
  const username = given?.username;
  const token = username && given?.password;
  const receipt = safeguard ? receiptTopicOf(topics, topic, payload) : undefined;
  await publishOnce({ ...message, username, token, receipt, protocolVersion: 5 });
  return 'known';
}

/** Reports on a job over a connection of its own. */
export function emit(options: EmitOptions & MeshOptions): Promise<Emitted> {
  return spoolAndSend(options, (payload, spooledIn) => sendOnce(options, payload, spooledIn));
}
