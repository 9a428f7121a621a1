import { quote } from 'shlex';
import { MAX_ATTEMPTS } from '../protocol/limits.ts';
import type { JobState } from '../protocol/state.ts';
import { isOpen } from '../protocol/statuses.ts';
import { agentOf, awaitedBy, type Fleet, legOf, openRequestsOf, ownerOf, paneOf } from './fleet.ts';
import { paint } from './layout.ts';
import { isBehindDialog, lacksBridge, needsPerson, queueObstacleOf } from './needs.ts';
import { oneLine } from './safe-text.ts';

// The one place that says what to do about a job.

export interface NextStep {
  readonly command: string;
  readonly why: string;
}

function step(why: string, ...words: string[]): NextStep {
  return { command: ['jobwire', ...words.map((word) => quote(word))].join(' '), why };
}

function lookAt(state: JobState, fleet: Fleet): NextStep {
  const why = state.stalled ? 'see what it is doing' : 'look, then deal with it in the pane';
  return state.start
    ? step(why, 'attach', state.job_id)
    : step(why, 'bridge', 'inspect', paneOf(state, fleet));
}

function withoutBridge(state: JobState, fleet: Fleet): NextStep[] {
  const cancel = step('give it up', 'cancel', state.job_id);
  const known = fleet.bridges.find(({ name }) => name === state.bridge);
  if (!known && state.bridge && fleet.bridges.some(({ online }) => online))
    return [{ ...cancel, why: 'and submit it again, if the name is mistyped' }];
  const flags = [
    ...(state.bridge ? ['--name', state.bridge] : []),
    ...(state.start || state.work || state.check ? ['--allow-start'] : []),
  ];
  return [step(`start it on ${known?.host ?? "the job's host"}`, 'bridge', ...flags), cancel];
}

function whileOpen(state: JobState, fleet: Fleet): NextStep[] {
  const { job_id: id, reason, target, holder } = state;
  const wait = step('wait for its outcome', 'wait', id);
  const cancel = step('give it up', 'cancel', id);
  const agents = step('see which agents there are', 'agent', 'list');
  const obstacle = queueObstacleOf(state, fleet) ?? reason;
  if (lacksBridge(state, fleet)) return withoutBridge(state, fleet);
  if ((state.held || obstacle === 'held') && target)
    return [step('give the pane back', 'resume', paneOf(state, fleet))];
  if (reason === 'after') {
    const awaited = awaitedBy(state, fleet).map((job) => job.job_id);
    return [...awaited.map((other) => step('see what it waits for', 'explain', other)), cancel];
  }
  if (reason === 'halted')
    return [
      step('carry on', 'resume', '--group', state.group ?? ''),
      step('give the rest up', 'cancel', '--group', state.group ?? ''),
    ];
  if (reason === 'reserving')
    return [
      holder
        ? step('see the job that has the paths', 'explain', holder)
        : step('see who has the paths', 'reservations'),
      cancel,
    ];
  if (reason === 'pool' || reason === 'no_agent' || obstacle === 'gone')
    return [agents, needsPerson(state, fleet) ? cancel : wait];
  if (obstacle === 'queued') {
    const owner = ownerOf(state, fleet);
    return [owner ? step('see the job ahead of it', 'explain', owner) : wait, cancel];
  }
  if (!needsPerson(state, fleet)) return [wait];
  if (reason === 'checkout_dirty' || reason === 'git_failed')
    return [step('once that is put right', 'wait', id), cancel];
  return [target ? lookAt(state, fleet) : step('see how far it came', 'logs', id), cancel];
}

/** Whether another attempt could come to anything just now. */
export function canRetry(state: JobState, fleet: Fleet): boolean {
  const hasFailed = (job: JobState): boolean => job.final && job.status !== 'completed';
  const isLoopOver = fleet.jobs.get(state.parent ?? '')?.final;
  return (
    !isOpen(state.status) &&
    state.attempt < MAX_ATTEMPTS &&
    !state.leg &&
    state.evidence.kind !== 'damaged' &&
    !isLoopOver &&
    !awaitedBy(state, fleet).some(hasFailed)
  );
}

function afterGuess(state: JobState, fleet: Fleet): NextStep[] {
  const { job_id: id, reason, target, final, parent } = state;
  if (isBehindDialog(state, fleet)) return [lookAt(state, fleet), step('give it up', 'cancel', id)];
  if (final && parent) return [step('see its loop', 'explain', parent)];
  if (reason === 'not_found' || reason === 'not_ready') {
    const agents = step('see which agents are ready', 'agent', 'list');
    return [agents, step('once its agent is; nothing was typed', 'retry', id)];
  }
  const written = state.has_output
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
  const retry = step('', 'retry', state.job_id).command;
  const steps = byStatus(state, fleet).filter(
    ({ command }) => command !== retry || canRetry(state, fleet),
  );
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
