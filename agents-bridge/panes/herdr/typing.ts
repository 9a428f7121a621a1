import type { Key, Pane, Typed } from '../multiplexer.ts';
import { agentResult, okResult, type PaneRecord } from './records.ts';
import type { Survey } from './survey.ts';
import { call, type Failure } from './wire.ts';

const REFUSED_BEFORE_TYPING = new Set([
  'invalid_request',
  'unknown_method',
  'empty_agent_prompt',
  'pane_not_found',
  'agent_not_found',
  'agent_target_ambiguous',
  'agent_blocked',
  'agent_not_ready',
]);

/** The wait failed, not the typing. D5 looks for confirmation after these. */
const FAILED_AFTER_TYPING = new Set(['timeout', 'agent_prompt_stalled', 'agent_not_running']);

/** Sends the text at most once. With `agent.prompt` herdr also presses Enter, whatever shows. */
export async function paste(
  survey: Survey,
  pane: Pane,
  text: string,
  withoutEnter?: boolean,
): Promise<Typed> {
  const { socketPath, timing, version } = survey;
  const before = await agentIn(survey, pane);
  if (typeof before === 'string') return { outcome: 'not_sent', why: before };
  // Before 0.8.2 herdr made no such check, and its Enter answered the dialog.
  if (before.agent_status === 'blocked') {
    return { outcome: 'not_sent', why: 'herdr shows the agent as blocked (agent_blocked)' };
  }
  if (withoutEnter) {
    const params = { pane_id: before.pane_id, text };
    const input = { method: 'pane.send_input', params, result: okResult };
    const pasted = await call(socketPath, input, timing.callMs);
    if (pasted.kind === 'ok') return { outcome: 'sent', submitted: false, sawWorking: false };
    return sortFailure(pasted, version ?? '');
  }
  const wait = { until: ['working', 'blocked'], timeout_ms: timing.promptWaitMs };
  const params = { target: before.pane_id, text, wait };
  const request = { method: 'agent.prompt', params, result: agentResult };
  const answer = await call(socketPath, request, timing.promptWaitMs + timing.callMs);
  survey.changes.raise();
  if (answer.kind !== 'ok') return sortFailure(answer, version ?? '');
  // An agent that was working already satisfies the wait at once, which shows nothing.
  const sawWorking = before.agent_status !== 'working' && answer.value.agent_status === 'working';
  return { outcome: 'sent', submitted: true, sawWorking };
}

function sortFailure(failure: Failure, version: string): Typed {
  const { why } = failure;
  if (failure.kind === 'down' || failure.kind === 'unsent') return { outcome: 'not_sent', why };
  if (failure.kind !== 'refused') return { outcome: 'unknown', why };
  if (FAILED_AFTER_TYPING.has(failure.code)) {
    return { outcome: 'sent', submitted: true, sawWorking: false };
  }
  // From 0.9 on, this code also covers a failure in the middle of the write.
  const queueRefused = failure.code === 'agent_prompt_failed' && /^0\.[0-8]\./.test(version);
  const certain = queueRefused || REFUSED_BEFORE_TYPING.has(failure.code);
  return { outcome: certain ? 'not_sent' : 'unknown', why };
}

/** `agent.send_keys`, unlike `pane.send_keys`, refuses once a shell has the foreground. */
export async function press(survey: Survey, pane: Pane, key: Key): Promise<boolean> {
  const agent = await agentIn(survey, pane);
  if (typeof agent === 'string') return false;
  const params = { target: agent.pane_id, keys: [key === 'escape' ? 'esc' : key] };
  const request = { method: 'agent.send_keys', params, result: okResult };
  return (await call(survey.socketPath, request, survey.timing.callMs)).kind === 'ok';
}

/** The agent in the pane now, or why not. After a restart its `pane_id` names another (D2). */
async function agentIn(survey: Survey, pane: Pane): Promise<PaneRecord | string> {
  const seen = survey.terminalOf(pane.id)?.record;
  if (!seen) return `herdr no longer lists ${pane.target}`;
  const request = { method: 'agent.get', params: { target: seen.pane_id }, result: agentResult };
  const answer = await call(survey.socketPath, request, survey.timing.callMs);
  if (answer.kind !== 'ok') return answer.why;
  const same = answer.value.terminal_id === seen.terminal_id && answer.value.agent === seen.agent;
  return same ? answer.value : `${pane.target} has changed since it was last read`;
}
