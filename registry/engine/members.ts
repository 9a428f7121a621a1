import type { Liveness } from '../../protocol/bridge.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import type { Refusal } from '../../protocol/errors.ts';
import { splitTarget } from '../../protocol/targets.ts';
import type { AgentInfo, Presence } from '../../protocol/team.ts';
import { WORKER } from '../../protocol/workers.ts';
import { conflict } from '../rules/decide.ts';
import { assignmentOf, type Job, type Now, timestampOf } from '../rules/job.ts';
import { isPaneOf, type Member, presenceOf, type StandingAgent } from '../rules/presence.ts';
import { setLink, type Worker } from '../rules/workers.ts';
import type { Context, Done } from './context.ts';
import { take } from './take.ts';

const MAX_MEMBERS = 1000;
const REFRESH_MS = 20_000;
const VALID_MS = 60_000;

/** A member with what was last published of it, which is also what `agent list` shows. */
export interface StoredMember extends Member {
  readonly shown: AgentInfo | null;
  readonly shownAtMs: number;
}

export function unknownMember(name: string): { refusal: Refusal } {
  const message = `No agent is registered as ${name}. Run "jobwire agent register ${name}".`;
  return { refusal: { code: 'AGENT_NOT_FOUND', message } };
}

/** The pane in which a bridge sees this member just now. */
export function livePaneOf(context: Context, member: Member): Liveness | undefined {
  if (member.target === null) return undefined;
  const isLive = ({ status, evidence }: Liveness): boolean =>
    status !== 'gone' && !['bridge_offline', 'unconfirmed', 'unreadable'].includes(evidence);
  return context.agents.all().find(({ liveness }) => isLive(liveness) && isPaneOf(member, liveness))
    ?.liveness;
}

export function presenceNow(context: Context, name: string): Presence {
  const member = context.members.get(name);
  if (!member) return 'evicted';
  return livePaneOf(context, member) || member.worker?.link === 'online'
    ? 'active'
    : presenceOf(member, context.settings.policy, context.now.meshMs);
}

function infoOfWorker({ link, job }: Worker): Partial<AgentInfo> {
  const status = { online: job ? 'working' : 'idle', offline: 'gone', unknown: 'unknown' } as const;
  const evidence = { online: 'connected', offline: 'will', unknown: 'unconfirmed' }[link];
  const ready = link === 'online' && !job;
  return { kind: WORKER, status: status[link], evidence, ready, job_id: job?.id ?? null };
}

function infoOf(context: Context, member: Member, pane: Liveness | undefined): AgentInfo {
  const { name, role, last_seen_at } = member;
  const presence = presenceOf(member, context.settings.policy, context.now.meshMs);
  const status = presence === 'evicted' ? 'gone' : 'unknown';
  const nothing = { pane: null, kind: null, bridge: null, folder: null, job_id: null };
  return {
    ...(pane ?? { ...nothing, target: member.target, ready: false, evidence: 'heartbeat', status }),
    ...(member.worker && infoOfWorker(member.worker)),
    ...{ agent_id: name, name, role, presence, last_seen_at },
    standing: member.standing && name,
    held: pane !== undefined && context.holds.get(pane.pane) !== undefined,
    observed_at: timestampOf(context.now),
    expires_at: timestampOf({ wallMs: context.now.wallMs + VALID_MS }),
  };
}

/** Stores and publishes a member if that has changed or is due, and gives it as it is listed. */
export function show(context: Context, known: StoredMember, force: boolean): AgentInfo {
  const pane = livePaneOf(context, known);
  const member = pane || known.worker?.link === 'online' ? seenNow(known, context.now) : known;
  const info = infoOf(context, member, pane);
  const same = (['presence', 'status', 'ready', 'job_id', 'held', 'pane'] as const).every(
    (field) => info[field] === known.shown?.[field],
  );
  const due = info.presence !== 'evicted' && context.now.meshMs - known.shownAtMs >= REFRESH_MS;
  if (same && !due && !force) {
    context.members.touch(member);
    return known.shown ?? info;
  }
  context.members.put({ ...member, shown: info, shownAtMs: context.now.meshMs });
  context.batch.retain('liveness', member.name, info);
  return info;
}

export function seenNow(member: StoredMember, now: Now): StoredMember {
  return { ...member, seenAtMs: now.meshMs, last_seen_at: timestampOf(now) };
}

export function newcomer(context: Context, name: string): StoredMember | { refusal: Refusal } {
  if (context.members.all().length >= MAX_MEMBERS) {
    const message = `${MAX_MEMBERS} agents are registered. Remove some with "jobwire agent unregister".`;
    return { refusal: { code: 'CONFLICT', message } };
  }
  const nothing = { role: null, target: null, pane: null, bridge: null, shown: null };
  return { name, ...nothing, seenAtMs: 0, last_seen_at: '', assignedAtMs: -1, shownAtMs: 0 };
}

/** Whoever acts under a name is alive, and is registered if need be. */
export function seeMember(context: Context, name: string): { refusal: Refusal } | undefined {
  const member = context.members.get(name) ?? newcomer(context, name);
  if ('refusal' in member) return member;
  show(context, seenNow(member, context.now), true);
  return undefined;
}

function isStanding(name: string): { refusal: Refusal } {
  return conflict(`jobwire keeps ${name} up. Run "jobwire agent stop ${name}" first.`);
}

function isWorker(name: string): { refusal: Refusal } {
  return conflict(`${name} is a worker, and has no pane. Choose another name, or unregister it.`);
}

export function register(
  context: Context,
  body: CommandBody<'register'>,
  standing?: StandingAgent,
): Done {
  const known = context.members.get(body.name) ?? newcomer(context, body.name);
  if ('refusal' in known) return known;
  if (known.standing && !standing) return isStanding(body.name);
  if (known.worker && body.target) return isWorker(body.name);
  const { bridge = null, local = null } = body.target ? splitTarget(body.target) : {};
  const { role = null, pane = null } = body;
  const member = { ...known, role, target: local, bridge, pane, standing };
  return { result: show(context, seenNow(member, context.now), true) };
}

export function heartbeat(context: Context, { name }: CommandBody<'heartbeat'>): Done {
  const member = context.members.get(name);
  return member
    ? { result: show(context, seenNow(member, context.now), true) }
    : unknownMember(name);
}

export function unregister(
  context: Context,
  { name }: CommandBody<'unregister'>,
  standing = false,
): Done {
  const member = context.members.get(name);
  if (!member) return unknownMember(name);
  if (member.standing && !standing) return isStanding(name);
  const job = context.jobs.get(member.worker?.job?.id ?? '');
  // Nobody will hear its will any more.
  if (job) take(context, setLink(job, 'unknown', context.now));
  context.members.delete(name);
  context.batch.retain('liveness', name, null);
  return { result: { name } };
}

/** A report counts as a heartbeat of the member in the job's pane, or the one that `--agent` named. */
export function seeReporter(context: Context, job: Job): void {
  const pane = assignmentOf(job)?.pane;
  const member =
    context.members.get(job.options.agent ?? '') ??
    (pane && context.members.all().find((one) => one.pane === pane));
  if (member) context.members.put(seenNow(member, context.now));
}

/** At most ten times a second while no pane changes, as a busy registry makes a pass far more often. */
export function sweepMembers(context: Context): void {
  const stamp = `${context.agents.version} ${context.holds.version} ${Math.floor(context.now.wallMs / 100)}`;
  if (stamp === context.sweptAt.members) return;
  context.sweptAt.members = stamp;
  for (const member of context.members.all()) show(context, member, false);
}
