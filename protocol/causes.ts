import { formatDuration } from './durations.ts';
import type { Status } from './statuses.ts';

/** Why a job is `pending` or `blocked`, besides the condition of its pane. */
export type WaitReason =
  | 'after'
  | 'reserving'
  | 'pool'
  | 'no_agent'
  | 'sent'
  | 'locating'
  | 'no_bridge'
  | 'queued'
  | 'checking'
  | 'stopping'
  | 'max_agents'
  | 'parallel'
  | 'halted'
  | 'preparing'
  | 'starting';
export type Blocker =
  'usage_limit' | 'approval' | 'permission_required' | 'dialog' | 'checkout_dirty' | 'git_failed';

/** Why jobwire itself closed a job. */
export type VerdictReason =
  | 'not_found'
  | 'not_ready'
  | 'unconfirmed'
  | 'deadline'
  | 'idle'
  | 'stalled'
  | 'first_output'
  | 'runner_gone'
  | 'worker_gone'
  | 'pane_gone'
  | 'agent_exited'
  | 'cannot_run'
  | FailureReason;

/** Why work that its agent called done does not count. */
export type FailureReason = 'check_failed' | 'conflict' | 'no_changes' | 'denied';

export type EvidenceKind =
  | VerdictReason
  | (
      | 'submitted'
      | 'retry'
      | 'restart'
      | 'decision'
      | 'predecessor'
      | 'review'
      | 'saved'
      | 'check'
      | 'landed'
      | 'damaged'
    )
  | ('report' | 'spooled_report' | 'hook' | 'runner' | 'sent')
  | ('typed' | 'working' | 'busy_marker' | 'output' | 'screen_moved' | 'dialog' | 'usage_limit');

export type AlertKind =
  | Status
  | ('late' | 'reopened' | 'refused' | 'superseded' | 'turn_failed' | 'stalled' | 'waiting')
  | ('approval' | 'expired' | 'displaced' | 'gap' | 'restored' | 'rule_failed' | 'damaged')
  | ('restarted' | 'cannot_run' | 'halted' | 'group_ended' | 'bridge_offline');

type Limit = { limit_ms: number };
type Leg = { side: 'worker' | 'reviewer'; leg: string };
type Result = { event: string; attempt: number };

const within = ({ limit_ms }: Limit): string => formatDuration(limit_ms);
const untyped = (limit: Limit, why: string): string =>
  `Nothing was typed in ${within(limit)}. ${why}`;
const bridgeAway = (name: string | undefined): string =>
  name
    ? `No bridge called ${name} is online. Correct that name, or start it with "jobwire bridge".`
    : 'No bridge is online for it. Start one with "jobwire bridge".';
const short = (commit: string): string => commit.slice(0, 10);
const listed = (files: readonly string[], count: number): string =>
  files
    .slice(0, 10)
    .map((file) => file.slice(-150))
    .join(', ') + (count > 10 ? ` and ${count - 10} more` : '');
const setAside = ({ event }: Result, when: string): string =>
  `A ${event} report came ${when}. "jobwire logs" has it.`;

/** Each cause with its facts and its sentence. Programs read the facts, and people the sentence. */
const WORDING = {
  // Verdicts
  no_agent: (c: Limit & { role: string }): string =>
    untyped(
      c,
      `No agent has the role ${c.role} in a pane or as a connected worker. Add one with "jobwire agent register --session".`,
    ),
  no_bridge: (c: Limit & { bridge?: string }): string => untyped(c, bridgeAway(c.bridge)),
  not_ready: (c: Limit & { seen: string }): string =>
    untyped(c, c.seen || 'The bridge could not read the multiplexer.'),
  unconfirmed: (c: Limit): string =>
    `The prompt may have arrived, but nothing confirmed it within ${within(c)}.`,
  deadline: (c: Limit): string => `The job had no result within ${within(c)}.`,
  idle: (c: Limit & { last?: string }): string =>
    `No sign of life for ${within(c)}.${c.last ? ` The last evidence was "${c.last}".` : ''}`,
  stalled: (c: Limit): string => `No real progress for ${within(c)}.`,
  runner_gone: (c: Limit): string => `The runner has not been heard from for ${within(c)}.`,
  no_late_result: (c: Limit): string => `No result came within ${within(c)}: the status is final.`,
  maybe_typed: (c: { backup_at: string; job_id: string }): string =>
    `Restored from a backup of ${c.backup_at}, and the prompt may have been typed since. If it was not, run "jobwire retry ${c.job_id}".`,
  predecessor_failed: (c: { job_id: string; status: Status }): string =>
    `It was to follow job ${c.job_id}, which ended ${c.status}.`,

  // Delivery
  reserved: (c: {
    path: string;
    by: string;
    until: string | null;
    presence?: string;
    job_id?: string;
  }): string =>
    `${c.path} is reserved by ${c.by}${c.until ? ` until ${c.until}` : ''}${c.presence ? `, who is ${c.presence}` : ''}.`,
  too_many_reserved: (c: { limit: number }): string =>
    `The mesh holds its limit of ${c.limit} reservations.`,
  wanted_first: (c: { job_id: string }): string => `Job ${c.job_id} wants some of its paths first.`,
  empty_pool: (c: { role: string }): string =>
    `No agent has the role ${c.role} in a pane or as a connected worker.`,
  given: (c: { agent: string }): string => `given to ${c.agent}`,
  typing: (c: { input: string; outcome: string; why?: string }): string =>
    `${c.input}: ${c.outcome}${c.why ? ` (${c.why})` : ''}`,
  confirmed: (c: { by: string }): string => `prompt: confirmed by ${c.by}`,
  command_starting: (): string => 'the command is starting',
  blocked: (c: { by: Blocker; until: string | null; seen?: string }): string =>
    `The job is blocked by ${c.by}${c.until ? ` until ${c.until}` : ''}.${c.seen ? ` ${c.seen}` : ''}`,

  // Started agents
  launched: (c: { agent: string; resumed: boolean }): string =>
    `${c.agent} was started${c.resumed ? ', to resume its conversation' : ''}.`,
  may_not_start: (c: { bridge: string }): string =>
    `The bridge ${c.bridge} may not start agents or run commands. Start it with --allow-start.`,
  max_agents: (c: { limit: number }): string =>
    `Its bridge runs its limit of ${c.limit} agents. Raise --max-agents for more.`,
  never_started: (c: Limit & { online: boolean; bridge?: string }): string =>
    `Its agent or command was not started within ${within(c)}.${c.online ? '' : ` ${bridgeAway(c.bridge)}`}`,
  crashed: (c: { attempt: number; seen: string }): string =>
    `The agent of attempt ${c.attempt} was gone before it gave a result. ${c.seen}`,
  limited: (c: { attempt: number }): string =>
    `The agent of attempt ${c.attempt} reached a usage limit.`,
  resume_refused: (c: { agent: string }): string =>
    `${c.agent} could not resume its conversation, so it starts afresh.`,
  standing_failed: (c: { name: string; seen: string }): string =>
    `The standing agent ${c.name} does not come up. ${c.seen}`,

  // Worktrees, checks and landing
  prepared: (c: { branch: string; base: string }): string =>
    `Its worktree is on the branch ${c.branch}, from ${short(c.base)}.`,
  saved: (c: { commit: string; file_count: number }): string =>
    `Its work is saved as ${short(c.commit)}, and changes ${c.file_count} file${c.file_count === 1 ? '' : 's'}.`,
  unfinished: (c: { seen: string }): string => `The work is not finished: ${c.seen}`,
  check_passed: (c: { commit: string | null }): string =>
    `The check passed${c.commit ? ` on ${short(c.commit)}` : ''}.`,
  check_failed: (c: {
    failure: string;
    merged_with: string | null;
    base_failed: boolean;
  }): string =>
    `The check ${c.failure}${c.merged_with ? ` once the work was merged with ${c.merged_with}` : ''}.${c.base_failed ? ' It fails without this work too.' : ''}`,
  conflict: (c: { branch: string; files: string[] }): string =>
    `The work conflicts with ${c.branch} in ${listed(c.files, c.files.length)}.`,
  no_changes: (c: { branch: string }): string =>
    `The job changed nothing that is not on ${c.branch} already.`,
  protected: (c: { files: string[]; count: number; job_id: string }): string =>
    `The work changes protected files: ${listed(c.files, c.count)}. "jobwire diff ${c.job_id}" shows it.`,
  not_allowed: (c: { reason: string | null }): string =>
    `Its change to protected files was not allowed${c.reason ? `: ${c.reason}` : '.'}`,
  landed: (c: { branch: string; commit: string }): string =>
    `It landed on ${c.branch} as ${short(c.commit)}.`,

  // Groups
  over_budget: (c: { group: string; spent_usd: number; budget_usd: number }): string =>
    `The group ${c.group} has spent $${c.spent_usd.toFixed(2)} of its budget of $${c.budget_usd.toFixed(2)}, so it starts nothing more.`,
  past_stop: (c: { group: string; stop_at: string }): string =>
    `The group ${c.group} was to start nothing after ${c.stop_at}.`,
  failed_starts: (c: { group: string; count: number }): string =>
    `${c.count} jobs of the group ${c.group} in a row could not begin, so it starts nothing more.`,
  bridge_offline: (c: { bridge: string; count: number; job_ids: string[] }): string =>
    `The bridge ${c.bridge} has gone offline. Open jobs that wait for it: ${listed(c.job_ids, c.count)}.`,
  group_ended: (c: { group: string }): string => `The group ${c.group} has no open job left.`,

  // Reports
  late: (c: { status: Status; was: Status }): string =>
    `The job reported ${c.status} after it was taken for ${c.was}.`,
  reopened: (c: { was: Status }): string => `The job is alive after all, having been ${c.was}.`,
  old_attempt: (c: Result): string => setAside(c, `for attempt ${c.attempt}, which was retried`),
  future_attempt: (c: Result): string =>
    setAside(c, `for attempt ${c.attempt}, which has not begun`),
  already_final: (c: Result & { status: Status }): string =>
    setAside(c, `after the job was finally ${c.status}`),
  untrusted: (c: Result): string => setAside(c, 'from a sender that the job does not trust'),
  already_claimed: (c: Result): string => setAside(c, 'after the agent had said that it was done'),
  nothing_to_check: (c: Result): string =>
    setAside(c, 'before the job had begun, so there was no work to check'),
  not_delivered: (): string => 'No agent has the prompt yet, so only a result counts.',
  report_on_loop: (): string => 'A loop takes no reports. Report on the job of its present round.',
  not_given: (): string =>
    'A worker reports only on what it was sent. Copy "job_id" and "attempt" from that message.',
  sealed: (): string =>
    'This job passes an answer on, so it takes reports only by "jobwire emit" in its workdir.',

  // Decisions
  decided: (c: { command: string; detail?: string; by?: string }): string =>
    c.detail === undefined ? c.command : `${c.command}: ${c.detail}`,
  retried: (c: { attempt: number; status: Status }): string =>
    `attempt ${c.attempt} was ${c.status}`,
  predecessor_retried: (c: { job_id: string }): string => `job ${c.job_id} was retried`,
  restored: (c: { backup_at: string }): string => `restored from a backup of ${c.backup_at}`,
  asked: (c: { request_id: string; detail: string }): string =>
    `${c.request_id} waits for a decision: ${c.detail}`,
  expired: (c: { request_ids: string[] }): string => `${c.request_ids.join(', ')} expired`,
  undecided: (c: { request_ids: string[] }): string =>
    `Nobody decided ${c.request_ids.join(', ')} in time, which denies it.`,

  // Loops
  round: (c: Leg & { round: number; max_rounds: number; guess?: Status }): string =>
    `Round ${c.round} of ${c.max_rounds}: the ${c.side} has job ${c.leg}${c.guess ? `, which is ${c.guess} and may yet report` : ''}.`,
  leg_failed: (c: Leg & { status: Status }): string =>
    `The ${c.side}'s job ${c.leg} ended ${c.status}.`,
  passed: (c: { round: number }): string => `Passed in round ${c.round}.`,
  max_rounds: (c: { round: number; leg: string }): string =>
    `No pass by round ${c.round}. The last review is job ${c.leg}.`,

  // The mesh
  gap: (c: { duration_ms: number }): string =>
    `The mesh was down or its host asleep for ${formatDuration(c.duration_ms)}, which counts toward no limit.`,
  mesh_restored: (c: { backup_at: string }): string =>
    `The mesh was restored from a backup of ${c.backup_at}.`,
  displaced: (c: { path: string; by: string; from: string | null }): string =>
    `${c.by} took over ${c.path} from ${c.from}, who had gone quiet.`,
  damaged: (c: { store: string; what: string; id: string }): string =>
    `In ${c.store}, the record of ${c.what} ${c.id} was damaged, and is set aside. ${c.what === 'job' ? `"jobwire logs ${c.id}" has its history. Submit it again if it had not ended.` : 'Restore a backup if you need it.'}`,
  rule_failed: (c: { input: string }): string =>
    `jobwire failed on a ${c.input}, and changed nothing for it. That is a bug: the registry's log has the cause.`,
};

type Wording = typeof WORDING;
export type Cause = {
  [Kind in keyof Wording]: { kind: Kind } & (Wording[Kind] extends (facts: infer Facts) => string
    ? Facts
    : never);
}[keyof Wording];

/** A cause of ours, or the words of someone else: an agent, a bridge or a person. */
export type Why = Cause | string;

export function wordsOf(why: Why): string {
  return typeof why === 'string' ? why : (WORDING[why.kind] as (cause: Cause) => string)(why);
}

export function causeOf(why: Why | null | undefined): Cause | undefined {
  return typeof why === 'string' ? undefined : (why ?? undefined);
}
