import { quote } from 'shlex';
import type { JobState } from '../protocol/state.ts';
import { isOpen } from '../protocol/statuses.ts';
import { agentOf, awaitedBy, type Fleet, legOf, openRequestsOf, ownerOf } from './fleet.ts';
import { paint } from './layout.ts';
import { oneLine } from './safe-text.ts';

// The one place that says what to do about a job, and whether it needs a person at all.

export interface NextStep {
  readonly command: string;
  readonly why: string;
}

/** Reasons for waiting that do not pass by themselves. */
const STUCK = [
  'halted',
  'no_bridge',
  'no_agent',
  'held',
  'dialog',
  'draft',
  'viewer',
  'obstructed',
  'shell',
];

function step(why: string, ...words: string[]): NextStep {
  return { command: ['jobwire', ...words.map((word) => quote(word))].join(' '), why };
}

export function needsPerson(state: JobState, nowMs: number): boolean {
  const { status, reason, reset_at } = state;
  if (openRequestsOf(state).length > 0) return true;
  if (!isOpen(status)) return false;
  if (state.stalled || state.held) return true;
  if (reason === 'usage_limit' && state.start) return false;
  if (reason === 'usage_limit') return reset_at === null || Date.parse(reset_at) < nowMs;
  return status === 'blocked' || STUCK.includes(reason ?? '');
}

function whileOpen(state: JobState, fleet: Fleet): NextStep[] {
  const { job_id: id, reason, target, role } = state;
  const wait = step('wait for its outcome', 'wait', id);
  const cancel = step('give it up', 'cancel', id);
  if (state.held && target) return [step('give the pane back', 'resume', target)];
  if (reason === 'after') {
    const awaited = awaitedBy(state, fleet).map((job) => job.job_id);
    return [...awaited.map((other) => step('see what it waits for', 'explain', other)), cancel];
  }
  if (reason === 'halted')
    return [
      step('carry on', 'resume', '--group', state.group ?? ''),
      step('give the rest up', 'cancel', '--group', state.group ?? ''),
    ];
  if (reason === 'reserving') return [step('see who has the paths', 'reservations'), cancel];
  if (reason === 'pool') return [step('see what the pool is doing', 'agent', 'list'), wait];
  if (reason === 'no_bridge') return [step("start one on the pane's host", 'bridge'), cancel];
  if (reason === 'no_agent') {
    const words = ['agent', 'register', 'NAME', '--role', role ?? '', '--session', 'TARGET'];
    return [step('add an agent', ...words), cancel];
  }
  if (reason === 'queued') {
    const owner = ownerOf(state, fleet);
    return [owner ? step('see the job ahead of it', 'explain', owner) : wait, cancel];
  }
  if (!needsPerson(state, fleet.nowMs)) return [wait];
  if (reason === 'checkout_dirty' || reason === 'git_failed')
    return [step('once that is put right', 'wait', id), cancel];
  if (!target) return [step('see how far it came', 'logs', id), cancel];
  const there = state.stalled ? 'see what it is doing' : 'look, then deal with it in the pane';
  if (state.start) return [step(there, 'attach', id), cancel];
  return [step(there, 'bridge', 'inspect', target), cancel];
}

function afterGuess(state: JobState, fleet: Fleet): NextStep[] {
  const { job_id: id, reason, target, final, parent } = state;
  if (final && parent) return [step('see its loop', 'explain', parent)];
  if (reason === 'not_found' || reason === 'not_ready') {
    const agents = step('see which agents are ready', 'agent', 'list');
    return [agents, step('once its agent is; nothing was typed', 'retry', id)];
  }
  const written = state.headless
    ? step('see what it had written', 'output', id)
    : step('see what it reported', 'logs', id);
  const look = target ? step('see its last screen', 'logs', id, '--screens') : written;
  const unless = reason === 'unconfirmed' ? 'only if the prompt never arrived' : 'run it again';
  const retry = step(unless, 'retry', id);
  if (final) return [look, retry];
  const resolve = step('if the work is done', 'resolve', id, '--completed');
  // A retry would have an agent that is still at work do it twice.
  if (agentOf(state, fleet)?.status === 'working')
    return [step('its agent is still working', 'wait', id, '--final'), look, resolve];
  if (state.status === 'lost' && target && !state.start)
    return [look, { ...retry, why: 'after you start the agent again' }, resolve];
  return [look, retry, resolve];
}

function ofLoop(state: JobState, leg: JobState): NextStep[] {
  const { job_id: id, final, status, reason } = state;
  if (status === 'completed') return [step('read the answer', 'output', id)];
  if (reason === 'max_rounds') return [step('read the last review', 'output', leg.job_id)];
  const look = step('see its latest round', 'explain', leg.job_id);
  return final ? [look] : [look, step('give the loop up', 'cancel', id)];
}

function byStatus(state: JobState, fleet: Fleet): NextStep[] {
  const { job_id: id, status, parent } = state;
  const leg = legOf(state, fleet);
  if (leg) return ofLoop(state, leg);
  if (isOpen(status)) return whileOpen(state, fleet);
  if (status === 'completed') return [step('read the answer', 'output', id)];
  if (state.reason === 'predecessor_failed')
    return awaitedBy(state, fleet).map((job) =>
      step('see what it followed', 'explain', job.job_id),
    );
  if (status !== 'error' && status !== 'cancelled') return afterGuess(state, fleet);
  const again = parent
    ? step('see its loop', 'explain', parent)
    : step('run it again', 'retry', id);
  const diff = state.work?.commit ? [step('see its work', 'diff', id)] : [];
  if (state.reason === 'check_failed')
    return [step('see why it failed', 'output', id, '--check'), ...diff, again];
  if (state.reason === 'conflict' || state.reason === 'denied') return [...diff, again];
  if (state.reason === 'cannot_run' && (state.start || state.work))
    return [step('see its last screen', 'logs', id, '--screens'), again];
  return status === 'error' ? [step('see what went wrong', 'logs', id), again] : [again];
}

/** The most useful first. `unusedResult`: a result was refused or set aside. */
export function nextSteps(state: JobState, fleet: Fleet, unusedResult: boolean): NextStep[] {
  const decisions = openRequestsOf(state).flatMap(({ request_id }) => [
    step('allow it', 'approve', request_id),
    step('refuse it', 'deny', request_id),
  ]);
  if (decisions.length > 0) return decisions;
  const steps = byStatus(state, fleet);
  if (!unusedResult || state.status === 'completed') return steps;
  const read = step('read the result that did not count', 'logs', state.job_id);
  return [read, ...steps.filter(({ command }) => command !== read.command)];
}

/** Never wrapped, and with the reason as a comment, so that a whole line can be pasted. */
export function stepLines(steps: readonly NextStep[], indent: number): string[] {
  const width = Math.max(...steps.map(({ command }) => command.length));
  return steps.map(({ command, why }) => {
    const padded = oneLine(command, 1000).padEnd(width);
    return `${' '.repeat(indent)}${paint('cyan', padded)}  ${paint('dim', `# ${why}`)}`;
  });
}
