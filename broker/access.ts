import type { PaneLimit, ProjectGrant, Role } from '../protocol/credentials.ts';
import { checkMessage } from '../protocol/journal.ts';
import { FOREIGN_EVENTS, type ParsedTopic, type Topics } from '../protocol/topics.ts';
import { COUNTERS, isStored, type Place } from './places.ts';

export interface Principal {
  readonly role: Role;
  readonly clientId: string;
  /** The same for connections that may take each other's client id, session and replies. */
  readonly owner: string;
  readonly credentialId?: string;
  readonly bridge?: string;
  readonly worker?: string;
  readonly job?: string;
  /** The one attempt that a job's credential reports for. */
  readonly attempt?: number;
  readonly panes?: PaneLimit;
  readonly project?: ProjectGrant;
}

/** A topic level that must be this word, or this field of the principal. */
type Level = string | { readonly own: 'clientId' | 'bridge' | 'worker' | 'job' };
/** Alternatives for the `+` levels of a topic. Levels that are left out may be anything. */
type Grant = readonly (readonly Level[])[];
type Grants = Partial<Record<Role, Grant>>;

const CLIENT: Level = { own: 'clientId' };
const ANY: Grant = [[]];
const OWN_CLIENT: Grant = [[CLIENT]];
const OWN_BRIDGE: Grant = [[{ own: 'bridge' }]];
const OWN_JOB: Grant = [[{ own: 'job' }]];
const OWN_WORKER: Grant = [[{ own: 'worker' }]];
// The registry takes a worker's reports only for the jobs that it was given.
const REPORTERS: Grants = {
  anonymous: ANY,
  bridge: ANY,
  operator: ANY,
  orchestrator: ANY,
  worker: ANY,
};
const PUBLIC: Grants = { ...REPORTERS, watcher: ANY };
const PUBLIC_OF_JOB: Grants = { ...PUBLIC, job: OWN_JOB };

function requests(...names: string[]): Grant {
  return names.map((name) => [name, CLIENT]);
}

/** Who may do what (P4). The registry may do all of it but set a counter; anything else is denied. */
export const ACCESS: Record<Place['kind'], { readonly publish: Grants; readonly read: Grants }> = {
  events: { publish: { ...REPORTERS, job: OWN_JOB }, read: PUBLIC_OF_JOB },
  stream: { publish: { operator: ANY }, read: { operator: ANY } },
  state: { publish: {}, read: PUBLIC_OF_JOB },
  result: { publish: {}, read: PUBLIC_OF_JOB },
  liveness: { publish: { bridge: ANY }, read: PUBLIC },
  bridgeStatus: { publish: { bridge: OWN_BRIDGE }, read: PUBLIC },
  alerts: { publish: {}, read: PUBLIC },
  rejected: { publish: {}, read: PUBLIC },
  // `orchestrator.ts` narrows that role's commands and reports by what they say.
  command: {
    publish: {
      operator: ANY,
      orchestrator: requests('submit', 'cancel', 'retry', 'open_group', 'reserve', 'release'),
    },
    read: { operator: ANY },
  },
  query: {
    publish: {
      operator: ANY,
      bridge: requests('claim', 'launch', 'standing', 'chore'),
      orchestrator: requests('status', 'list', 'output', 'check_output', 'agents', 'bridges'),
      watcher: requests(
        'status',
        'list',
        'logs',
        'output',
        'check_output',
        'agents',
        'bridges',
        'history',
        'alerts',
        'approvals',
        'reservations',
      ),
    },
    read: { operator: ANY },
  },
  // `Replies` narrows this to the clients that have asked that bridge.
  reply: {
    publish: { bridge: ANY },
    read: { operator: ANY, bridge: OWN_CLIENT, watcher: OWN_CLIENT, orchestrator: OWN_CLIENT },
  },
  order: { publish: {}, read: { operator: ANY, bridge: OWN_BRIDGE } },
  standing: { publish: {}, read: { operator: ANY, bridge: OWN_BRIDGE } },
  observations: { publish: { bridge: OWN_BRIDGE }, read: { operator: ANY } },
  inspect: { publish: { operator: ANY }, read: { operator: ANY, bridge: OWN_BRIDGE } },
  pulse: { publish: {}, read: { operator: ANY } },
  registryStatus: { publish: {}, read: PUBLIC },
  workerStatus: { publish: { operator: ANY, worker: OWN_WORKER }, read: { operator: ANY } },
  workerJob: { publish: {}, read: { operator: ANY, worker: OWN_WORKER } },
  counter: { publish: {}, read: PUBLIC },
  open: { publish: { ...REPORTERS, guest: ANY }, read: { ...PUBLIC, guest: ANY } },
};

function grantOf(who: Principal, action: 'publish' | 'read', kind: Place['kind']): Grant {
  const isForBroker = kind === 'counter' && action === 'publish';
  return who.role === 'registry' && !isForBroker ? ANY : (ACCESS[kind][action][who.role] ?? []);
}

function nameOf(level: Level, who: Principal): string | undefined {
  return typeof level === 'string' ? level : who[level.own];
}

export function may(who: Principal, action: 'publish' | 'read', topic: Place): boolean {
  return grantOf(who, action, topic.kind).some((levels) =>
    levels.every((level, at) => nameOf(level, who) === topic.names[at]),
  );
}

/** Filters that cover all of ours that `who` may read. */
export function readableFilters(who: Principal, topics: Topics): string[] {
  return (Object.keys(ACCESS) as Place['kind'][]).flatMap((kind) =>
    grantOf(who, 'read', kind).flatMap((levels) => {
      if (kind === 'open') return [];
      if (kind === 'counter') return `${COUNTERS}/#`;
      const names = levels.map((level) => nameOf(level, who) ?? '');
      const foreign = kind === 'events' ? [FOREIGN_EVENTS.replace('+', () => names[0] ?? '+')] : [];
      return [topics.of(kind, ...names), ...foreign];
    }),
  );
}

/** What a topic cannot show: whether a report is of the sender's attempt, or liveness its own. */
export function isSendersOwn(who: Principal, topic: ParsedTopic, payload: Uint8Array): boolean {
  if (who.attempt === undefined && topic.kind !== 'liveness') return true;
  const checked = checkMessage(topic, payload);
  const entry = checked && 'value' in checked ? checked.value : undefined;
  // J12: a report without an attempt belongs to the first.
  if (entry?.type === 'report') return (entry.report.attempt ?? 1) === who.attempt;
  if (entry?.type !== 'liveness' || !entry.liveness) return true;
  return entry.liveness.bridge === who.bridge && entry.liveness.agent_id === entry.agentId;
}

export function mayRetain(who: Principal, topic: Place): boolean {
  if (topic.kind === 'events' || topic.kind === 'open') return isStored(topic);
  return who.role === 'registry' || topic.kind === 'liveness' || topic.kind === 'bridgeStatus';
}
