import type { z } from 'zod';
import { MAX_QUESTION_LENGTH } from './approvals.ts';
import { NAME_PATTERN, NAME_RULE } from './basics.ts';
import {
  type BridgeStatus,
  bridgeStatusSchema,
  type Liveness,
  livenessSchema,
  type Observation,
  observationsSchema,
} from './bridge.ts';
import {
  type Command,
  type CommandName,
  commandEnvelopeSchema,
  commandSchemas,
} from './commands.ts';
import type { Role } from './credentials.ts';
import type { StandingNews } from './launches.ts';
import { type Checked, decode, problem, validate } from './messages.ts';
import { type Report, reportSchema } from './report.ts';
import type { StoredMessage } from './retained.ts';
import { type Beat, beatSchema } from './runs.ts';
import type { ParsedTopic, TopicKind } from './topics.ts';
import { type WorkerStatus, workerStatusSchema } from './workers.ts';

/** One checked input of the registry. */
export type JournalEntry =
  | {
      readonly type: 'report';
      readonly jobId: string;
      readonly report: Report;
      readonly sender?: Role;
      /** The sender's name, if it is a worker. */
      readonly worker?: string;
    }
  | { readonly type: 'beat'; readonly jobId: string; readonly beat: Beat }
  | { readonly type: 'command'; readonly command: Command }
  | { readonly type: 'bridge'; readonly bridge: string; readonly status: BridgeStatus }
  | { readonly type: 'liveness'; readonly agentId: string; readonly liveness: Liveness | null }
  | { readonly type: 'worker'; readonly name: string; readonly status: WorkerStatus }
  /** Written by the broker: that it has started, and so has no clients, and what it is to retain. */
  | { readonly type: 'broker_started' }
  | { readonly type: 'retained'; readonly topic: string; readonly message: StoredMessage | null }
  /** Written by the registry on someone else's broker, which may have lost messages before this. */
  | { readonly type: 'messages_in_doubt' }
  /** Something in the store could not be read. For a job, a stand-in has taken its place. */
  | { readonly type: 'damaged'; readonly kind: string; readonly id: string }
  /** Written by `import`, never by a client: the mesh may have gone on after this moment. */
  | { readonly type: 'restored'; readonly exportedAtMs: number }
  | {
      readonly type: 'observations';
      readonly bridge: string;
      readonly run: string;
      readonly items: readonly Observation[];
      readonly standing?: readonly StandingNews[];
    };

type Check = (payload: Uint8Array, first: string, second: string) => Checked<JournalEntry>;

function as<Value>(
  checked: Checked<Value>,
  toEntry: (value: Value) => JournalEntry,
): Checked<JournalEntry> {
  return 'problem' in checked ? checked : { value: toEntry(checked.value) };
}

export function checkReport(payload: Uint8Array, jobId: string): Checked<Report> {
  const checked = decode(reportSchema, payload);
  if ('value' in checked && (checked.value.job_id ?? jobId) !== jobId) {
    return problem('JOB_ID_MISMATCH', `job_id must be ${jobId}, as in the topic, or be left out.`);
  }
  const { ask, detail, event } = 'value' in checked ? checked.value : {};
  if (ask && (event !== 'permission_required' || !detail || detail.length > MAX_QUESTION_LENGTH)) {
    return problem(
      'INVALID_MESSAGE',
      `An ask goes with permission_required, and a detail of up to ${MAX_QUESTION_LENGTH} characters.`,
    );
  }
  return checked;
}

function checkCommand(payload: Uint8Array, name: string, client: string): Checked<JournalEntry> {
  if (!Object.hasOwn(commandSchemas, name)) {
    return problem('INVALID_MESSAGE', `This mesh has no command "${name}". Upgrade it.`);
  }
  const envelope = decode(commandEnvelopeSchema, payload);
  if ('problem' in envelope) return envelope;
  const schema: z.ZodType = commandSchemas[name as CommandName];
  return as(validate(schema, envelope.value.body), (body) => ({
    type: 'command',
    command: { ...envelope.value, name, client, body } as Command,
  }));
}

const CHECKS: Partial<Record<TopicKind, Check>> = {
  events: (payload, jobId) =>
    as(checkReport(payload, jobId), (report) => ({ type: 'report', jobId, report })),
  stream: (payload, jobId) =>
    as(decode(beatSchema, payload), (beat) => ({ type: 'beat', jobId, beat })),
  command: checkCommand,
  bridgeStatus: (payload, bridge) =>
    as(decode(bridgeStatusSchema, payload), (status) => ({ type: 'bridge', bridge, status })),
  workerStatus: (payload, name) =>
    as(decode(workerStatusSchema, payload), (status) => ({ type: 'worker', name, status })),
  liveness: (payload, agentId) => {
    const checked = payload.length === 0 ? { value: null } : decode(livenessSchema, payload);
    return as<Liveness | null>(checked, (liveness) => ({ type: 'liveness', agentId, liveness }));
  },
  observations: (payload, bridge) =>
    as(decode(observationsSchema, payload), (seen) => ({ type: 'observations', bridge, ...seen })),
};

export const JOURNALLED = Object.keys(CHECKS) as readonly TopicKind[];

/** Turns a message into a journal entry. Gives undefined for a topic that is not journalled. */
export function checkMessage(
  topic: ParsedTopic,
  payload: Uint8Array,
): Checked<JournalEntry> | undefined {
  const check = CHECKS[topic.kind];
  if (!check) return undefined;
  if (!topic.names.every((name) => NAME_PATTERN.test(name))) {
    return problem('BAD_NAME', `An id in a topic must be ${NAME_RULE}.`);
  }
  return check(payload, topic.names[0] ?? '', topic.names[1] ?? '');
}
