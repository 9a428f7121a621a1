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
} from '../../protocol/basics.ts';
import { badUsage, JobwireError, orUndefined, whyUnwritten } from '../../protocol/errors.ts';
import type { Report } from '../../protocol/report.ts';
import type { JobState } from '../../protocol/state.ts';
import type { Usage } from '../../protocol/usage.ts';
import { newId } from '../ids.ts';
import { givenLogin, jobToken } from '../logins.ts';
import { addressOf, type MeshOptions, topicsOf } from '../settings.ts';
import { findWorkdirHere, isCollected, writeToSpool } from '../spool/spool.ts';
import { greet } from '../transport/greeting.ts';
import { publishOnce } from '../transport/publish-once.ts';
import { isResult, receiptTopicOf } from './receipts.ts';
import {
  InvalidReport,
  RefusalWatch,
  type SetAside,
  sealedAgainst,
  setAsideBy,
} from './refusals.ts';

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
  /** The mesh has stored the report. With an `outcome`, it is only kept in the job's history. */
  | ({ readonly id: string; readonly via: 'mesh' } & Partial<SetAside>)
  /** It lies in `path` for a bridge or a waiter to collect, because of `cause`. */
  | { readonly id: string; readonly via: 'spool'; readonly path: string; readonly cause: string };

function payloadOf(options: EmitOptions, id: string): string {
  const { jobId, event, detail, data, result, attempt, reason, usage, hook, ask } = options;
  if (!NAME_PATTERN.test(jobId ?? '')) throw badUsage(`A job id is ${NAME_RULE}.`);
  if (!EVENTS.includes(event)) throw badUsage(`The event must be one of ${EVENTS.join(', ')}.`);
  if (attempt !== undefined && !(Number.isSafeInteger(attempt) && attempt > 0)) {
    throw badUsage('The attempt must be a whole number from 1.');
  }
  if ([detail, result].some((text) => typeof (text ?? '') !== 'string')) {
    throw badUsage('The detail and the result must be text. Send anything else as data.');
  }
  if (isTooDeep({ data }))
    throw badUsage(`The data nests more than ${MAX_JSON_DEPTH} deep. Flatten it.`);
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
    throw badUsage(
      `The report is over the limit of ${MAX_MESSAGE_BYTES} bytes and was not sent. Leave the text in a file and report its path.`,
    );
  }
  return payload;
}

function workdirOf({ workdir, jobId }: EmitOptions): string | null | undefined {
  return workdir === undefined ? findWorkdirHere(jobId) : workdir;
}

function spool(
  options: EmitOptions,
  id: string,
  payload: string,
): { path: string; workdir: string } | { why: string } {
  try {
    const workdir = workdirOf(options);
    if (!workdir) return { why: 'no spool of this job is in or above this folder' };
    const folder = resolve(workdir);
    return { path: writeToSpool(folder, options.jobId, id, payload), workdir: folder };
  } catch (error) {
    return { why: `the spool cannot be written (${whyUnwritten(error)})` };
  }
}

/** For a reporter that leaves the sending to whoever collects the spool in `folder`. */
export function spoolReport(options: EmitOptions, folder: string): void {
  const id = newId();
  writeToSpool(folder, options.jobId, id, payloadOf(options, id));
}

/** A collector may have been quicker. A file that stays is a duplicate, which does nothing (J5). */
function unspool(path: string): void {
  orUndefined(() => unlinkSync(path));
}

/** What a sender has learned, once the report is stored. */
export interface Sent {
  /** The mesh does not know who sent the report. */
  readonly nameless: boolean;
  readonly watch: RefusalWatch | undefined;
}

/**
 * P2: the spool first, then the network. Fails if the report reached neither, or if the mesh
 * refused it and nobody will bring it again from the spool.
 */
export async function spoolAndSend(
  options: EmitOptions,
  send: (payload: string, isSpooled: boolean) => Promise<Sent>,
): Promise<Emitted> {
  options.signal?.throwIfAborted();
  const id = newId();
  const payload = payloadOf(options, id);
  const spooled = spool(options, id, payload);
  const file = 'path' in spooled ? spooled : undefined;
  let state: JobState | undefined;
  // `git clean` removes the mark of a spool that is still collected.
  const hasCollector = (): boolean =>
    !!file && (isCollected(file.workdir, options.jobId) || state?.workdir === file.workdir);
  try {
    const { nameless, watch } = await send(payload, !!file);
    state = watch?.state;
    if (nameless && state?.sealed && !state.final) throw sealedAgainst(state);
    if (watch?.rejection) throw watch.rejection;
    // The job may be sealed before this report's turn comes, and then takes it only from its spool.
    if (file && !(nameless && hasCollector())) unspool(file.path);
    return { id, via: 'mesh', ...(state && setAsideBy(state, options)) };
  } catch (error) {
    if (options.signal?.aborted || !(error instanceof JobwireError)) throw error;
    const isAway = error.code === 'MESH_UNREACHABLE';
    if (file && (isAway || (hasCollector() && !(error instanceof InvalidReport))))
      return { id, via: 'spool', path: file.path, cause: error.message };
    if (error instanceof InvalidReport) {
      if (file) unspool(file.path);
      throw error;
    }
    // The file stays: a client that was not let in cannot tell whose workdir this is.
    const fate =
      'why' in spooled
        ? `was not kept: ${spooled.why}`
        : `lies in ${spooled.path}, which may never be collected`;
    throw new JobwireError(error.code, `${error.message} The report ${fate}.`, { cause: error });
  }
}

async function sendOnce(
  options: EmitOptions & MeshOptions,
  payload: string,
  isSpooled: boolean,
): Promise<Sent> {
  const { jobId, signal } = options;
  const address = addressOf(options);
  const topics = topicsOf(options);
  const topic = topics.of('events', jobId);
  const watch = new RefusalWatch(topics, jobId);
  const message = { address, clientId: `emit-${newId()}`, topic, payload, watch, signal };
  const workdir = workdirOf(options);
  const ofJob = workdir ? jobToken(workdir, jobId, options.attempt ?? 1) : undefined;
  const given = givenLogin(options, address);
  const safeguard = isSpooled && isResult(payload);
  const isOurs = async (): Promise<boolean> => (await greet(address, signal)).ours;
  // Whose broker it is matters only with a secret to show, a result to safeguard or a sealed job.
  if (!(ofJob || given || safeguard)) {
    await publishOnce({ ...message, token: undefined });
    return { nameless: !watch.state?.sealed || (await isOurs()), watch };
  }
  if (await isOurs()) {
    const token = ofJob ?? given?.password;
    await publishOnce({ ...message, token });
    return { nameless: !token, watch };
  }
  const username = given?.username;
  const token = username && given?.password;
  const receipt = safeguard ? receiptTopicOf(topics, topic, payload) : undefined;
  await publishOnce({ ...message, username, token, receipt });
  return { nameless: false, watch };
}

/** Reports on a job over a connection of its own. */
export function emit(options: EmitOptions & MeshOptions): Promise<Emitted> {
  return spoolAndSend(options, (payload, isSpooled) => sendOnce(options, payload, isSpooled));
}
