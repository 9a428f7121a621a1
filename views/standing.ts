import { wordsOf } from '../protocol/causes.ts';
import type { JobState } from '../protocol/state.ts';
import type { Status } from '../protocol/statuses.ts';
import {
  agentAt,
  agentOf,
  awaitedBy,
  type Fleet,
  legOf,
  openRequestsOf,
  ownerOf,
} from './fleet.ts';
import { statusText } from './job-text.ts';
import { clock, quoted, sentences } from './layout.ts';
import {
  isBehindDialog,
  lacksBridge,
  OBSTACLES,
  poolObstaclesOf,
  queueObstacleOf,
} from './needs.ts';
import { oneLine } from './safe-text.ts';

// Why a job stands as it does, for each status and reason.

type Wording = (state: JobState, fleet: Fleet) => string;

const WAITS: Partial<Record<string, string>> = {
  ...OBSTACLES,
  locating: 'the bridge is still looking for its pane',
  checking: 'the bridge has yet to look at its pane',
  ready: 'its agent has only just become ready',
  busy: 'its agent is busy with something else',
  unknown: 'the bridge cannot tell whether its agent is ready',
};

function questionIn(state: JobState, fleet: Fleet): string | undefined {
  const question = fleet.questions.get(
    (agentOf(state, fleet) ?? agentAt(state, fleet))?.agent_id ?? '',
  );
  return question && `It asks ${quoted(question)}.`;
}

function withoutBridge({ bridge, started_at }: JobState, { bridges }: Fleet): string {
  const online = bridges.filter((one) => one.online).map(({ name }) => name);
  const effect = started_at
    ? 'Its agent may be at work, but nothing is watched, typed or checked for it.'
    : 'Nothing is typed or started for it.';
  if (bridges.some(({ name }) => name === bridge))
    return `Its bridge, ${bridge}, is offline. ${effect}`;
  if (online.length === 0) return `No bridge is online. ${effect}`;
  return `${bridge ? `No bridge is called ${bridge}` : 'No bridge on the host that submitted it can take it'}. Those online are: ${online.join(', ')}. ${effect}`;
}

function inPool(state: JobState, fleet: Fleet): string {
  const stuck = poolObstaclesOf(state, fleet).map(
    ([{ name }, obstacle]) => `For ${name}, ${OBSTACLES[obstacle]}.`,
  );
  return stuck.length > 0
    ? sentences(`No agent with the role ${state.role} can take it.`, ...stuck.slice(0, 3))
    : `It waits for one of the agents with the role ${state.role} to be free.`;
}

function withoutAgent({ role, check }: JobState, { agents }: Fleet): string {
  const paneless = agents.filter((agent) => agent.role === role && agent.target === null);
  const names = paneless
    .slice(0, 3)
    .map(({ name }) => name)
    .join(', ');
  if (!names)
    return `It waits because no agent has the role ${role}. "jobwire agent register" and "jobwire agent start" add one.`;
  return check
    ? `It waits for an agent with the role ${role} in a pane. A job with a check cannot go to a worker, such as ${names}.`
    : `It waits for an agent with the role ${role} to be there. With neither a pane nor a connection as a worker: ${names}.`;
}

function named(job: JobState): string {
  return `job ${job.job_id}, which is ${statusText(job)}`;
}

function pending(state: JobState, fleet: Fleet): string {
  const { reason, detail, target } = state;
  switch (reason) {
    case null:
      return state.headless
        ? 'Its command has not been started yet.'
        : 'It has no pane, so jobwire gives it to nobody. It waits for a report from whoever you tell its id.';
    case 'parallel':
      return `It waits for its turn in the group ${state.group}.`;
    case 'halted':
      return detail ?? '';
    case 'preparing':
      return 'Its worktree is being made and set up.';
    case 'starting':
      return `Its agent, ${state.agent ?? state.start?.[0]}, is being started.`;
    case 'stopping':
      return 'It waits for the agent of its last attempt to be gone, so that it never has two.';
    case 'max_agents':
      return sentences('It waits for another agent to end.', detail);
    case 'typing':
      return 'Its prompt is being typed, and nothing has confirmed yet that the agent took it.';
    case 'after': {
      const awaited = awaitedBy(state, fleet);
      return sentences(
        `It waits for ${awaited.map(named).join(', and for ') || state.after.join(', ')}.`,
        awaited.some(({ ended_at }) => ended_at) &&
          'A provisional status neither starts it nor cancels it.',
      );
    }
    case 'reserving':
      return sentences('It waits for paths that someone else has reserved.', detail);
    case 'pool':
      return inPool(state, fleet);
    case 'no_agent':
      return withoutAgent(state, fleet);
    case 'sent':
      return `It has been sent to the worker ${state.agent}, which has not reported yet.`;
    case 'queued': {
      const owner = ownerOf(state, fleet);
      const obstacle = queueObstacleOf(state, fleet);
      return sentences(
        `It is queued for ${target}, behind ${owner ? `job ${owner}` : 'another job'}.`,
        obstacle && `The queue stands still, because ${OBSTACLES[obstacle]}.`,
        obstacle === 'dialog' && questionIn(state, fleet),
      );
    }
    default:
      return sentences(
        `Nothing has been typed, because ${WAITS[reason] ?? `its pane is ${reason}`}.`,
        // For any other reason the detail says the same again.
        reason === 'obstructed' && detail,
        reason === 'dialog' && questionIn(state, fleet),
      );
  }
}

function running(state: JobState, fleet: Fleet): string {
  const leg = legOf(state, fleet);
  if (leg) return sentences('It is a review loop.', state.detail);
  if (state.reason === 'checking')
    return 'Its agent says that it is done. That counts once the work is saved and checked.';
  if (state.reason === 'landing')
    return `Its work is in the queue to land on ${state.landed?.branch}.`;
  return sentences(
    state.stalled
      ? 'It is alive but stalled: it has made no real progress within its stall limit. It stays open.'
      : 'Its agent has the prompt, and has given no result yet.',
    state.held && 'A person holds its pane, so its clocks are paused.',
    state.detail && `It last said ${quoted(state.detail)}.`,
  );
}

function blocked(state: JobState, fleet: Fleet): string {
  const { nowMs } = fleet;
  const { reason, reset_at, detail } = state;
  if (reason === 'checkout_dirty' || reason === 'git_failed')
    return sentences(detail, 'The job then goes on by itself.');
  if (reason === 'approval') {
    const asks = openRequestsOf(state).map(
      (ask) =>
        `It asks ${quoted(ask.detail)}, which is denied unless you decide by ${clock(ask.expires_at, nowMs)}.${oneLine(ask.detail, 301).length > 300 ? ' "jobwire approvals" shows all of it.' : ''}`,
    );
    return sentences(...asks);
  }
  if (reason === 'usage_limit') {
    const reset = reset_at
      ? `The reset is at ${clock(reset_at, nowMs)}; jobwire then carries on, unless the limit shows as a menu.`
      : 'The agent did not say when that ends.';
    if (state.start && !state.started_at)
      return `Every agent that it could start is at a usage limit. One is started${reset_at ? ` at ${clock(reset_at, nowMs)}` : ' when that ends'}.`;
    return `Its agent has reached a usage limit, and its clocks are paused. ${reset}`;
  }
  return sentences(
    reason === 'dialog'
      ? 'A dialog is open in its pane, and only a person can answer it.'
      : `Its agent waits for permission${detail ? `, and last said ${quoted(detail)}` : ''}.`,
    questionIn(state, fleet),
    'Its deadline runs on meanwhile.',
  );
}

const RESULTS: Partial<Record<string, string>> = {
  'completed/partial':
    'Its stream stalled, and --accept-partial made the text so far its answer, which may be incomplete.',
  'completed/turn_end':
    'Its agent ended its turn, which --complete-on turn-end takes for a result. The answer may be a question.',
  'error/no_result': 'Its command ended without giving a result.',
  'error/cannot_run': 'Its agent or command could not be started.',
  'error/check_failed': 'Its agent said that it was done, but its check did not pass.',
  'error/conflict': 'Its work could not be merged.',
  'error/no_changes': 'Its agent said that it was done, but there was nothing to land.',
  'error/denied': 'Its work changed protected files.',
  'error/max_tokens': 'It was stopped at its token budget.',
  'error/max_cost': 'It was stopped at its cost budget.',
};

function result(state: JobState): string {
  const { status, reason, detail, evidence, late, revised_from } = state;
  const words = detail && quoted(detail);
  if (evidence.kind === 'review') {
    const ending = status === 'completed' ? 'ended well' : 'ended without a pass';
    return sentences(`The review loop ${ending}.`, detail, late && 'That came after its deadline.');
  }
  if (evidence.kind === 'decision') {
    const was = revised_from ? `, when it was ${revised_from}` : '';
    return `A person resolved it as ${status}${was}${words ? `. Its detail is ${words}` : ''}.`;
  }
  const own = RESULTS[`${status}/${reason}`];
  const outcome = status === 'completed' ? 'that it had finished' : 'an error';
  return sentences(
    own ? sentences(own, words) : `It reported ${outcome}${words ? `: ${words}` : ''}.`,
    status === 'completed' && state.check && 'Its check passed.',
    state.landed?.commit && `Its work is on ${state.landed.branch}.`,
    late && `That came late, and replaced the guess ${revised_from}.`,
  );
}

function cancelled(state: JobState): string {
  const { evidence, revised_from, detail } = state;
  if (evidence.kind === 'review') return sentences('The review loop was cut short.', detail);
  if (evidence.kind === 'predecessor') return sentences('It never started.', detail);
  const was = revised_from ? `, when it was ${revised_from}` : '';
  return `It was cancelled on request${was}${detail ? `. Its detail is ${quoted(detail)}` : ''}.`;
}

const GUESSES: ReadonlyMap<string, string> = new Map(
  Object.entries({
    idle: 'It went silent without reporting a result.',
    deadline: 'It reached its deadline, which no sign of life extends.',
    stalled: 'It stalled: it was still there, but nothing new came.',
    first_output: 'Its command never gave any output.',
    unconfirmed: 'Nobody knows whether its agent got the prompt, so it was not typed again.',
    not_found: 'Its pane was not found, so nothing was typed.',
    not_ready: 'No agent was ready for it in time.',
    agent_exited: 'Its agent exited without reporting a result.',
    pane_gone: 'Its pane closed before any result was reported.',
    worker_gone: 'Its worker went away before it reported a result.',
    runner_gone: 'The "jobwire run" that carried it out was killed or cut off, with no result.',
  }),
);

function guess(state: JobState, fleet: Fleet): string {
  const leg = legOf(state, fleet);
  if (leg) return `The review loop reached its deadline while it waited for ${named(leg)}.`;
  // The name of the last evidence is for logs. An explanation tells it in words.
  const { cause, detail } = state.evidence;
  const why = cause?.kind === 'idle' ? wordsOf({ ...cause, last: undefined }) : detail;
  const { work, check } = state;
  const worth = check?.status
    ? `, and ${check.status === 'passed' ? 'passes' : 'fails'} its check`
    : '';
  return sentences(
    GUESSES.get(state.reason ?? ''),
    why,
    isBehindDialog(state, fleet) &&
      sentences(
        'A dialog is still open in its pane, and only a person can answer it.',
        questionIn(state, fleet),
      ),
    !!work?.file_count && `Its work so far is saved${worth}.`,
  );
}

const WORDINGS: Record<Status, Wording> = {
  pending,
  running,
  blocked,
  completed: result,
  error: result,
  cancelled,
  timed_out: guess,
  undelivered: guess,
  lost: guess,
};

export function standingOf(state: JobState, fleet: Fleet): string {
  if (state.evidence.kind === 'damaged') return state.detail ?? '';
  const isCutOff = lacksBridge(state, fleet) && openRequestsOf(state).length === 0;
  return (isCutOff ? withoutBridge : WORDINGS[state.status])(state, fleet);
}
