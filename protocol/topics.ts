/** Every topic, below the prefix. Who may use one follows from the topic alone. */
const LAYOUT = {
  events: 'jobs/+/events',
  /** What the runner of a headless job sees. */
  stream: 'jobs/+/stream',
  state: 'jobs/+/state',
  result: 'jobs/+/result',
  liveness: 'agents/+/liveness',
  bridgeStatus: 'bridges/+/status',
  alerts: 'alerts',
  rejected: 'rejected',
  /** command name, client */
  command: 'commands/+/+',
  /** query name, client */
  query: 'queries/+/+',
  /** client */
  reply: 'replies/+',
  /** bridge, job */
  order: 'bridges/+/orders/+',
  /** The standing agents that a bridge is to keep up. */
  standing: 'bridges/+/standing',
  observations: 'bridges/+/observations',
  /** bridge, client */
  inspect: 'bridges/+/inspect/+',
  pulse: 'registry/pulse/+',
  registryStatus: 'registry/status',
  workerStatus: 'workers/+/status',
  workerJob: 'workers/+/job',
} as const;

export type TopicKind = keyof typeof LAYOUT;

export interface ParsedTopic {
  readonly kind: TopicKind;
  /** The levels that stand where the layout has `+`. */
  readonly names: readonly string[];
  /** A report on the topic of multi-agent-mux, whose subscribers must get it unchanged. */
  readonly foreign?: true;
}

const PATTERNS: readonly (readonly [TopicKind, RegExp])[] = Object.entries(LAYOUT).map(
  ([kind, layout]) => [kind as TopicKind, new RegExp(`^${layout.replaceAll('+', '([^/]*)')}$`)],
);

export const FOREIGN_EVENTS = 'python/mqtt/jobs/+/events';
const FOREIGN_PATTERN = new RegExp(`^${FOREIGN_EVENTS.replace('+', '([^/]*)')}$`);

export const PREFIX_PATTERN = /^[\w.-]+(\/[\w.-]+){0,7}$/;

export class Topics {
  constructor(readonly prefix: string) {}

  /** A topic, or a filter if some of its names are left out. */
  of(kind: TopicKind, ...names: readonly string[]): string {
    let next = 0;
    return `${this.prefix}/${LAYOUT[kind].replaceAll('+', () => names[next++] ?? '+')}`;
  }

  owns(topic: string): boolean {
    return topic.startsWith(`${this.prefix}/`);
  }

  parse(topic: string): ParsedTopic | undefined {
    if (!this.owns(topic)) {
      const match = FOREIGN_PATTERN.exec(topic);
      return match ? { kind: 'events', names: match.slice(1), foreign: true } : undefined;
    }
    const path = topic.slice(this.prefix.length + 1);
    for (const [kind, pattern] of PATTERNS) {
      const match = pattern.exec(path);
      if (match) return { kind, names: match.slice(1) };
    }
    return undefined;
  }
}

export const REGISTRY_CLIENT_ID = 'jobwire-registry';
export const BRIDGE_CLIENT_PREFIX = 'jobwire-bridge-';
export const WORKER_CLIENT_PREFIX = 'jobwire-worker-';
