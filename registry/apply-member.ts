import type { Liveness } from '../protocol/bridge.ts';
import type { CommandBody } from '../protocol/commands.ts';
import type { Refusal } from '../protocol/errors.ts';
import { splitTarget } from '../protocol/targets.ts';
import type { AgentInfo, Presence } from '../protocol/team.ts';
import type { Done, Ledger } from './ledger.ts';
import type { Job, Now } from './rules/job.ts';
import { isPaneOf, type Member, presenceOf } from './rules/presence.ts';

const MAX_MEMBERS = 1000;
const REFRESH_MS = 20_000;
const VALID_MS = 60_000;

/** A member with what was last published of it, which is also what `agent list` shows. */
export interface Listed extends Member {
  readonly shown: AgentInfo | null;
  readonly shownAtMs: number;
}

export function unknownMember(name: string): { refusal: Refusal } {
  const message = `No agent is registered as ${name}. Run "jobwire agent register ${name}".`;
  return { refusal: { code: 'AGENT_NOT_FOUND', message } };
}

/** The pane in which a bridge sees this member just now. */
export function livePaneOf(ledger: Ledger, member: Member): Liveness | undefined {
  if (member.target === null) return undefined;
  const isLive = ({ status, evidence }: Liveness): boolean =>
    status !== 'gone' && !['bridge_offline', 'unreadable'].includes(evidence);
  return ledger.agents.all().find(({ liveness }) => isLive(liveness) && isPaneOf(member, liveness))
    ?.liveness;
}

export function presenceNow(ledger: Ledger, name: string, now: Now): Presence {
  const member = ledger.members.get(name);
  if (!member) return 'evicted';
  return livePaneOf(ledger, member) ? 'active' : presenceOf(member, ledger.policy, now.meshMs);
}

function infoOf(ledger: Ledger, member: Member, pane: Liveness | undefined, now: Now): AgentInfo {
  const { name, role, last_seen_at } = member;
  const presence = presenceOf(member, ledger.policy, now.meshMs);
  const status = presence === 'evicted' ? 'gone' : 'unknown';
  const unseen = {
    target: member.target,
    pane: null,
    kind: null,
    bridge: null,
    folder: null,
    job_id: null,
    ready: false,
    evidence: 'heartbeat',
    status,
  } as const;
  const times = {
    observed_at: new Date(now.wallMs).toISOString(),
    expires_at: new Date(now.wallMs + VALID_MS).toISOString(),
  };
  const held = pane !== undefined && ledger.holds.get(pane.pane) !== undefined;
  return {
    ...(pane ?? unseen),
    ...times,
    agent_id: name,
    held,
    name,
    role,
    presence,
    last_seen_at,
  };
}

/** Stores and publishes a member if that has changed or is due, and gives it as it is listed. */
function show(ledger: Ledger, known: Listed, now: Now, force: boolean): AgentInfo {
  const pane = livePaneOf(ledger, known);
  const member = pane ? seenNow(known, now) : known;
  const info = infoOf(ledger, member, pane, now);
  const same = (['presence', 'status', 'ready', 'job_id', 'held', 'pane'] as const).every(
    (field) => info[field] === known.shown?.[field],
  );
  const due = info.presence !== 'evicted' && now.meshMs - known.shownAtMs >= REFRESH_MS;
  if (same && !due && !force) {
    ledger.members.touch(member);
    return known.shown ?? info;
  }
  ledger.members.put({ ...member, shown: info, shownAtMs: now.meshMs });
  ledger.announce(ledger.topics.of('liveness', member.name), info, true);
  return info;
}

function seenNow(member: Listed, now: Now): Listed {
  return { ...member, seenAtMs: now.meshMs, last_seen_at: new Date(now.wallMs).toISOString() };
}

function newcomer(ledger: Ledger, name: string): Listed | { refusal: Refusal } {
  if (ledger.members.all().length >= MAX_MEMBERS) {
    const message = `${MAX_MEMBERS} agents are registered. Remove some with "jobwire agent unregister".`;
    return { refusal: { code: 'CONFLICT', message } };
  }
  const nothing = { role: null, target: null, pane: null, bridge: null, shown: null };
  return { name, ...nothing, seenAtMs: 0, last_seen_at: '', assignedAtMs: -1, shownAtMs: 0 };
}

/** Whoever acts under a name is alive, and is registered if need be. */
export function seeMember(
  ledger: Ledger,
  name: string,
  now: Now,
): { refusal: Refusal } | undefined {
  const member = ledger.members.get(name) ?? newcomer(ledger, name);
  if ('refusal' in member) return member;
  show(ledger, seenNow(member, now), now, true);
  return undefined;
}

export function register(ledger: Ledger, body: CommandBody<'register'>, now: Now): Done {
  const known = ledger.members.get(body.name) ?? newcomer(ledger, body.name);
  if ('refusal' in known) return known;
  const { bridge = null, local = null } = body.target ? splitTarget(body.target) : {};
  const member = {
    ...known,
    role: body.role ?? null,
    target: local,
    bridge,
    pane: body.pane ?? null,
  };
  return { result: show(ledger, seenNow(member, now), now, true) };
}

export function heartbeat(ledger: Ledger, { name }: CommandBody<'heartbeat'>, now: Now): Done {
  const member = ledger.members.get(name);
  return member ? { result: show(ledger, seenNow(member, now), now, true) } : unknownMember(name);
}

export function unregister(ledger: Ledger, { name }: CommandBody<'unregister'>): Done {
  if (!ledger.members.get(name)) return unknownMember(name);
  ledger.members.delete(name);
  ledger.announce(ledger.topics.of('liveness', name), null, true);
  return { result: { name } };
}

/** A report counts as a heartbeat of the member in the job's pane, or the one that `--agent` named. */
export function seeReporter(ledger: Ledger, job: Job, now: Now): void {
  const named = job.namedAgent === null ? undefined : ledger.members.get(job.namedAgent);
  const member =
    named ??
    (job.seat ? ledger.members.all().find(({ pane }) => pane === job.seat?.pane) : undefined);
  if (member) ledger.members.put(seenNow(member, now));
}

/** At most ten times a second while no pane changes, as a busy registry turns far more often. */
export function sweepMembers(ledger: Ledger, now: Now): void {
  const stamp = `${ledger.agents.version} ${ledger.holds.version} ${Math.floor(now.wallMs / 100)}`;
  if (stamp === ledger.membersShownAt) return;
  ledger.membersShownAt = stamp;
  for (const member of ledger.members.all()) show(ledger, member, now, false);
}
