import { spawn } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { jobToken } from '../../client/logins.ts';
import { type EmitOptions, emit } from '../../client/reports/emit.ts';
import { homeOf } from '../../client/settings.ts';
import { jobOfSpoolFile, spoolFolder } from '../../client/spool/spool.ts';
import type { JobState } from '../../protocol/state.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { clip } from '../headless/decoders/capped-text.ts';
import { noteConversation } from '../launch/conversation.ts';
import { CONTINUE, type NoteParts, reminder } from '../note.ts';
import { hookHabitsOf } from './agents.ts';
import { type Binding, BindingFile, isSameAttempt } from './bindings.ts';
import { carryOnOutput, type HookEvent, parseHookInput, permissionOutput } from './events.ts';
import { findNote } from './find-note.ts';
import { PendingStop, TURN_ENDED } from './pending-stop.ts';
import { isLeftOver } from './transcript.ts';

/** The agent waits for its hook, so a mesh that is slower than this gets the report by the spool. */
const PATIENCE_MS = 1000;
/** JSON can make six bytes of one, and the report must fit. */
const MAX_LAST_MESSAGE_BYTES = 160 * 1024;
/** How long a stop that no bridge watches may still be refused. */
const QUIET_MS = 5000;
const PROMPT_ARRIVED = { hook: 'prompt', detail: 'The prompt arrived.' } as const;

/** The argument with which the hook starts itself for `awaitQuiet`. */
export const AWAIT_QUIET = '--await-quiet';

type Told = Pick<EmitOptions, 'event' | 'hook' | 'detail' | 'result'>;

async function tell(note: NoteParts, told: Told): Promise<void> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  await emit({ ...note, workdir: note.workdir ?? undefined, ...told, signal }).catch(() => null);
}

/** Undefined if the mesh cannot say at once. */
async function stateOf(note: NoteParts): Promise<JobState | undefined> {
  const { withMesh } = await import('../../client/one-off.ts');
  const { url, prefix, jobId, attempt, workdir } = note;
  // It takes a few more round trips than a report, and has no spool to fall back on.
  const signal = AbortSignal.timeout(2 * PATIENCE_MS);
  const fallbackToken = workdir === null ? undefined : jobToken(workdir, jobId, attempt);
  const options = { url, prefix, signal, fallbackToken, hasty: true };
  return withMesh(options, (mesh) => mesh.status(jobId, { signal })).catch(() => undefined);
}

/** Without a mesh to decide it, the agent shows its own dialog. */
async function askTheMesh(
  agent: string,
  { description: detail, input }: HookEvent<'permission'>,
  note: NoteParts,
  expiresMs: number,
): Promise<string | undefined> {
  const state = await stateOf(note);
  if (!state || !isOpen(state.status) || state.attempt !== note.attempt) return undefined;
  const { askOrRejoin } = await import('../../client/ask.ts');
  const workdir = note.workdir ?? undefined;
  const { status, reason } = await askOrRejoin(
    { ...note, workdir, detail, expiresMs, hook: 'permission' },
    input,
  );
  if (status === 'allowed') return permissionOutput(agent, { behavior: 'allow' });
  const message = `The request was ${status}${reason ? `: ${reason}` : '.'}`;
  return permissionOutput(agent, { behavior: 'deny', message });
}

function hasSpooledReports({ workdir, jobId }: NoteParts): boolean {
  const folder = workdir === null ? undefined : spoolFolder(workdir, 'spool');
  return !!folder && readdirSync(folder).some((name) => jobOfSpoolFile(name) === jobId);
}

/** An agent on another host than its bridge may have no workdir, and keeps its stop at home. */
function pendingStopOf({ workdir, jobId }: NoteParts): PendingStop {
  return new PendingStop(workdir && spoolFolder(workdir, 'jobs') ? workdir : homeOf({}), jobId);
}

async function passOnStop(note: NoteParts): Promise<void> {
  const pending = pendingStopOf(note);
  const stop = pending.standing();
  if (stop) await tell({ ...note, attempt: stop.attempt }, { ...TURN_ENDED, result: stop.result });
  pending.drop();
}

/** Runs apart from the agent, for a stop that no bridge watches. Only quiet shows that it stands. */
export async function awaitQuiet(agent: string, sessionId: string, atMs: number): Promise<void> {
  await sleep(QUIET_MS);
  const note = new BindingFile(homeOf({}), agent, sessionId).read()?.note;
  if (note && pendingStopOf(note).read()?.atMs === atMs) await passOnStop(note);
}

/** Whether the CLI sends this prompt to carry its own turn on. Else a person or a bridge typed it. */
function isByCli(agent: string, event: HookEvent<'prompt'>, known: Binding): boolean {
  if (event.by) return event.by === 'cli';
  if (known.scheduled?.includes(event.text.trim())) return true;
  const hasPendingStop = pendingStopOf(known.note).read() !== undefined;
  return hookHabitsOf(agent).isOwnPrompt?.(event, known, hasPendingStop) ?? false;
}

async function onPrompt(
  agent: string,
  event: HookEvent<'prompt'>,
  file: BindingFile,
  known?: Binding,
): Promise<void> {
  const turn = { stage: 'working', stoppedAtMs: undefined, promptId: event.promptId } as const;
  const goOn = (binding: Binding): void => {
    pendingStopOf(binding.note).drop();
    file.write({ ...binding, ...turn });
  };
  // What the CLI says may quote any job's note, as a sub-agent's answer can.
  if (known && isByCli(agent, event, known)) {
    const isLeft = known.stage === 'paused' || known.stage === 'aside';
    return isLeft ? file.write({ ...known, stage: 'aside' }) : goOn(known);
  }
  const note = event.by === 'cli' ? undefined : findNote(event.text);
  if (known && (note ? isSameAttempt(note, known.note) : event.text.trim() === CONTINUE)) {
    goOn(known);
    if (note) await tell(note, { ...PROMPT_ARRIVED, event: 'progress' });
    return;
  }
  if (known) {
    // The conversation has moved on. What the agent does from here is no evidence, and no answer.
    await passOnStop(known.note);
    file.remove();
  }
  if (note && !file.isTakenElsewhere(note)) {
    goOn({ note, sinceMs: Date.now(), asked: false, ...turn });
    noteConversation(note.jobId, event.sessionId);
    await tell(note, { ...PROMPT_ARRIVED, event: 'started' });
  }
}

/** Whether something that this job began will wake the agent. What earlier work left does not count. */
function willWake(agent: string, event: HookEvent<'turn_ended'>, sinceMs = 0): boolean {
  const { awaited, transcript } = event;
  if (awaited.some((id) => !isLeftOver(transcript, id, sinceMs))) return true;
  return hookHabitsOf(agent).hasTaskSince?.(transcript, sinceMs) ?? false;
}

async function onTurnEnded(
  agent: string,
  event: HookEvent<'turn_ended'>,
  file: BindingFile,
  binding: Binding,
): Promise<string> {
  const { note } = binding;
  const pending = pendingStopOf(note);
  pending.drop();
  // A result from a sandbox may be a moment away from being collected.
  for (let tries = 0; tries < 5 && hasSpooledReports(note); tries++) {
    await sleep(100);
  }
  const undecided = hasSpooledReports(note);
  const state = await stateOf(note);
  if (state && (state.final || state.finishing || state.attempt !== note.attempt)) {
    file.remove();
    return '';
  }
  const { promptId, scheduled, transcript, sessionId } = event;
  const atMs = Date.now();
  const result = clip(event.lastMessage, MAX_LAST_MESSAGE_BYTES);
  const waits = willWake(agent, event, binding.sinceMs);
  const needsReport = state?.complete_on === 'report';
  const asks = needsReport && !waits && !undecided && !binding.asked && !event.stopHookActive;
  const stage = waits || asks ? 'working' : 'stopped';
  const asked = binding.asked || asks;
  file.write({ ...binding, stage, stoppedAtMs: atMs, promptId, scheduled, asked });
  if (waits) {
    const detail = 'Waiting for background tasks.';
    await tell(note, { event: 'progress', hook: 'tool', detail, result });
  } else if (needsReport) {
    await tell(note, { ...TURN_ENDED, result });
  } else {
    // In this order, because a bridge ends its watch before it looks for a last stop.
    pending.write({ atMs, attempt: note.attempt, transcript, result });
    if (!pending.isWatched) {
      const argv = [...process.argv.slice(1, 4), AWAIT_QUIET, sessionId, String(atMs)];
      spawn(process.execPath, argv, { detached: true, stdio: 'ignore' }).unref();
    }
  }
  return asks ? carryOnOutput(agent, reminder(note)) : '';
}

/**
 * Handles one call of an agent's hook, and gives what to print. With `approvalMs` a permission
 * becomes a request that may wait so long.
 */
export async function handleHook(
  agent: string,
  input: string,
  approvalMs?: number,
): Promise<string> {
  const event = parseHookInput(agent, input);
  if (event.type === 'other' || event.sessionId === '') return '';
  // A sub-agent works for the job, but its prompts and its end are not those of the conversation.
  if (event.bySubagent && event.type !== 'tool' && event.type !== 'permission') return '';
  const file = new BindingFile(homeOf({}), agent, event.sessionId);
  const binding = file.read();
  if (event.type === 'prompt') await onPrompt(agent, event, file, binding);
  if (!binding || binding.stage === 'aside' || event.type === 'prompt') return '';
  const { note } = binding;
  switch (event.type) {
    case 'turn_ended':
      return onTurnEnded(agent, event, file, binding);
    case 'tool':
      if (!event.bySubagent && !hookHabitsOf(agent).usesToolsAfterTurn) pendingStopOf(note).drop();
      // `emit` speaks for itself, and after a result there is nothing to add.
      if (input.includes(` emit --job ${note.jobId} `)) break;
      await tell(note, {
        event: 'progress',
        hook: 'tool',
        detail: `${event.tool} ${event.finished ? 'finished' : 'started'}`,
      });
      break;
    case 'permission': {
      const decided =
        approvalMs && event.canDecide && (await askTheMesh(agent, event, note, approvalMs));
      if (decided) return decided;
      // Only the tool's name: its arguments may hold secrets, and reports are public.
      const [detail] = event.description.split(':');
      await tell(note, { event: 'permission_required', hook: 'permission', detail });
      break;
    }
    case 'session_ended':
      // That the agent is leaving is no sign of life. The conversation may be resumed.
      file.write({ ...binding, stage: 'paused' });
      await passOnStop(note);
      break;
    default: {
      const failed = event.type === 'turn_failed';
      pendingStopOf(note).drop();
      file.write({ ...binding, stage: failed ? 'stopped' : 'paused' });
      const detail = failed ? `The turn failed: ${event.error}` : event.type;
      await tell(note, { event: 'progress', hook: event.type, detail });
    }
  }
  return '';
}
