import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type EmitOptions, emit } from '../../client/emit.ts';
import { jobToken } from '../../client/logins.ts';
import { homeOf } from '../../client/settings.ts';
import { jobOfSpoolFile, spoolFolder } from '../../client/spool.ts';
import type { JobState } from '../../protocol/state.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { clip } from '../headless/decoders/capped-text.ts';
import { CONTINUE, type NoteParts, reminder } from '../note.ts';
import type { HookAgent } from './agents.ts';
import { type Binding, BindingFile } from './bindings.ts';
import { carryOnOutput, type HookEvent, parseHookInput, permissionOutput } from './events.ts';
import { findNote } from './find-note.ts';

/** The agent waits for its hook, so a mesh that is slower than this gets the report by the spool. */
const PATIENCE_MS = 1000;
/** JSON can make six bytes of one, and the report must fit. */
const MAX_LAST_MESSAGE_BYTES = 160 * 1024;

type Told = Pick<EmitOptions, 'event' | 'hook' | 'detail' | 'result'>;

async function tell(
  { url, prefix, jobId, attempt, workdir }: NoteParts,
  told: Told,
): Promise<void> {
  const where = { url, prefix, jobId, attempt, workdir: workdir ?? undefined };
  await emit({ ...where, ...told, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(
    () => undefined,
  );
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
  agent: HookAgent,
  detail: string,
  note: NoteParts,
  expiresMs: number,
): Promise<string | undefined> {
  const state = await stateOf(note);
  if (!state || !isOpen(state.status) || state.attempt !== note.attempt) return undefined;
  const { ask } = await import('../../client/ask.ts');
  const { status, reason } = await ask({
    ...note,
    workdir: note.workdir ?? undefined,
    detail,
    expiresMs,
    hook: 'permission',
  });
  const message = `The request was ${status}${reason ? `: ${reason}` : '.'}`;
  return permissionOutput(
    agent,
    status === 'allowed' ? { behavior: 'allow' } : { behavior: 'deny', message },
  );
}

function hasSpooledReports({ workdir, jobId }: NoteParts): boolean {
  const folder = workdir === null ? undefined : spoolFolder(workdir, 'spool');
  return !!folder && readdirSync(folder).some((name) => jobOfSpoolFile(name) === jobId);
}

async function onPrompt(
  agent: HookAgent,
  text: string,
  file: BindingFile,
  known?: Binding,
): Promise<void> {
  const note = findNote(text);
  if (note) {
    const same = known?.note.jobId === note.jobId && known.note.attempt === note.attempt;
    file.write({ note, inTurn: true, asked: same && known.asked });
    await tell(note, {
      event: same ? 'progress' : 'started',
      hook: 'prompt',
      detail: 'The prompt arrived.',
    });
  } else if (known && (text.trim() === CONTINUE || (agent === 'qwen' && known.inTurn))) {
    file.write({ ...known, inTurn: true });
  } else if (known) {
    // A person has taken over. What the agent does for them is no evidence, and no answer.
    file.remove();
  }
}

async function onTurnEnded(
  agent: HookAgent,
  event: HookEvent & { type: 'turn_ended' },
  file: BindingFile,
  binding: Binding,
): Promise<string> {
  const { note } = binding;
  // A result from a sandbox may be a moment away from being collected.
  for (let tries = 0; tries < 5 && hasSpooledReports(note); tries++) {
    await sleep(100);
  }
  const undecided = hasSpooledReports(note);
  const state = await stateOf(note);
  if (state && (state.final || state.attempt !== note.attempt)) {
    file.remove();
    return '';
  }
  if (event.backgroundTasksPending) {
    await tell(note, { event: 'progress', hook: 'tool', detail: 'Waiting for background tasks.' });
    return '';
  }
  const asks =
    state?.complete_on === 'report' && !undecided && !binding.asked && !event.stopHookActive;
  file.write({ note, inTurn: asks, asked: binding.asked || asks });
  const result = clip(event.lastMessage, MAX_LAST_MESSAGE_BYTES);
  await tell(note, { event: 'progress', hook: 'turn_ended', detail: 'The turn ended.', result });
  return asks ? carryOnOutput(agent, reminder(note)) : '';
}

/**
 * Handles one call of an agent's hook, and gives what to print. With `approvalMs` a permission
 * becomes a request that may wait so long.
 */
export async function handleHook(
  agent: HookAgent,
  input: string,
  approvalMs?: number,
): Promise<string> {
  const event = parseHookInput(agent, input);
  if (event.type === 'other' || event.sessionId === '') return '';
  const file = new BindingFile(homeOf({}), agent, event.sessionId);
  const binding = file.read();
  if (event.type === 'prompt') await onPrompt(agent, event.text, file, binding);
  if (!binding || event.type === 'prompt') return '';
  const { note } = binding;
  switch (event.type) {
    case 'turn_ended':
      return onTurnEnded(agent, event, file, binding);
    case 'tool':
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
        approvalMs &&
        event.canDecide &&
        (await askTheMesh(agent, event.description, note, approvalMs));
      if (decided) return decided;
      // Only the tool's name: its arguments may hold secrets, and reports are public.
      await tell(note, {
        event: 'permission_required',
        hook: 'permission',
        detail: event.description.split(':')[0],
      });
      break;
    }
    default: {
      const detail =
        event.type === 'turn_failed'
          ? `The turn failed: ${event.error}`
          : event.type.replace('_', ' ');
      if (event.type === 'session_ended') file.remove();
      else file.write({ ...binding, inTurn: false });
      // That the agent is leaving is no sign of life.
      if (event.type !== 'session_ended')
        await tell(note, { event: 'progress', hook: event.type, detail });
    }
  }
  return '';
}
