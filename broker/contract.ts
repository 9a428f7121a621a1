import { z } from 'zod';
import { DEFAULT_PREFIX, SCHEMA_VERSION } from '../protocol/basics.ts';
import {
  bridgeStatusSchema,
  inspectSchema,
  livenessSchema,
  observationsSchema,
  orderSchema,
} from '../protocol/bridge.ts';
import { commandEnvelopeSchema, commandSchemas } from '../protocol/commands.ts';
import { CREDENTIAL_ROLES } from '../protocol/credentials.ts';
import { standingSchema } from '../protocol/launches.ts';
import { queryEnvelopeSchema, querySchemas } from '../protocol/queries.ts';
import { registryStatusSchema } from '../protocol/registry-status.ts';
import { reportSchema } from '../protocol/report.ts';
import { beatSchema } from '../protocol/runs.ts';
import { alertSchema, rejectionSchema, stateSchema } from '../protocol/state.ts';
import { agentInfoSchema } from '../protocol/team.ts';
import { FOREIGN_EVENTS, type TopicKind, Topics } from '../protocol/topics.ts';
import { workerJobSchema, workerStatusSchema } from '../protocol/workers.ts';
import { ACCESS } from './access.ts';

type Schemas = Record<string, z.ZodObject>;

interface Channel {
  readonly description: string;
  /** The names of the topic's `+` levels. */
  readonly levels: readonly string[];
  readonly messages: Schemas;
  readonly retained?: true;
  readonly qos?: 0;
}

const request_id = z.string();
const REPLIES: Schemas = {
  reply: z.object({ request_id, result: z.unknown() }),
  refusal: z.object({ request_id, error: z.object({ code: z.string(), message: z.string() }) }),
};

const CHANNELS: Record<TopicKind, Channel> = {
  events: { description: 'Reports on a job.', levels: ['job'], messages: { report: reportSchema } },
  stream: {
    description: "A headless runner's heartbeats and checkpoints.",
    levels: ['job'],
    messages: { beat: beatSchema },
  },
  state: {
    description: 'The job as it stands.',
    levels: ['job'],
    messages: { state: stateSchema },
    retained: true,
  },
  result: {
    description: 'The state, only while the job is not open.',
    levels: ['job'],
    messages: { state: stateSchema },
    retained: true,
  },
  liveness: {
    description: 'A pane as its bridge sees it, or a registered agent as the registry does.',
    levels: ['agent'],
    messages: {
      liveness: livenessSchema.extend({ name: z.never().optional() }),
      'registered-agent': agentInfoSchema,
    },
    retained: true,
  },
  bridgeStatus: {
    description: 'Whether a bridge is online. It is also its will.',
    levels: ['bridge'],
    messages: { 'bridge-status': bridgeStatusSchema },
    retained: true,
  },
  alerts: {
    description: 'What a person should hear of.',
    levels: [],
    messages: { alert: alertSchema },
  },
  rejected: {
    description: 'Input that the broker or the registry did not accept.',
    levels: [],
    messages: { rejection: rejectionSchema },
  },
  command: {
    description: 'Journalled, and carried out once per key.',
    levels: ['name', 'client'],
    messages: {},
  },
  query: {
    description: 'Answered after all earlier messages are applied.',
    levels: ['name', 'client'],
    messages: {},
  },
  reply: {
    description: 'The answer to a command, a query or an inspection.',
    levels: ['client'],
    messages: REPLIES,
  },
  order: {
    description: 'What a bridge is to do for a job.',
    levels: ['bridge', 'job'],
    messages: { order: orderSchema },
    retained: true,
  },
  observations: {
    description: 'What a bridge saw.',
    levels: ['bridge'],
    messages: { observations: observationsSchema },
  },
  standing: {
    description: 'The standing agents that a bridge is to keep up.',
    levels: ['bridge'],
    messages: { standing: standingSchema },
    retained: true,
  },
  inspect: {
    description: 'A question about one pane.',
    levels: ['bridge', 'client'],
    messages: { inspect: queryEnvelopeSchema.extend({ body: inspectSchema }) },
  },
  pulse: {
    description: "The registry's check that the broker still relays.",
    levels: ['id'],
    messages: { pulse: z.object({ at_ms: z.number() }) },
  },
  registryStatus: {
    description: 'Whether a registry is alive, and how far behind. It is also its will.',
    levels: [],
    messages: { 'registry-status': registryStatusSchema },
    retained: true,
    qos: 0,
  },
  workerStatus: {
    description: 'That a worker is there for jobs. It is also its will.',
    levels: ['worker'],
    messages: { 'worker-status': workerStatusSchema },
  },
  workerJob: {
    description: 'A job for a worker, with its prompt. It is sent at most once per attempt.',
    levels: ['worker'],
    messages: { 'worker-job': workerJobSchema },
    qos: 0,
  },
};

const REQUESTS: Partial<Record<TopicKind, [z.ZodObject, Record<string, z.ZodType>]>> = {
  command: [commandEnvelopeSchema, commandSchemas],
  query: [queryEnvelopeSchema, querySchemas],
};

interface Placed extends Channel {
  readonly id: string;
  readonly kind: TopicKind;
  readonly address: string;
  /** Of a command or query. */
  readonly name?: string;
}

/** Each command and query is a channel of its own, since each has its own body and senders. */
function place(kind: TopicKind): Placed[] {
  const topics = new Topics(DEFAULT_PREFIX);
  const channel = { ...CHANNELS[kind], kind };
  const [envelope, bodies] = REQUESTS[kind] ?? [];
  if (envelope && bodies) {
    return Object.entries(bodies).map(([name, body]) => {
      const id = `${kind}-${name}`;
      const address = topics.of(kind, name, '{client}');
      return {
        ...channel,
        id,
        name,
        address,
        levels: ['client'],
        messages: { [id]: envelope.extend({ body }) },
      };
    });
  }
  const own = {
    ...channel,
    id: kind,
    address: topics.of(kind, ...channel.levels.map((level) => `{${level}}`)),
  };
  if (kind !== 'events') return [own];
  const description = 'Reports, on the topic of multi-agent-mux.';
  return [
    own,
    { ...own, id: 'foreignEvents', description, address: FOREIGN_EVENTS.replace('+', '{job}') },
  ];
}

function rolesThat(action: 'publish' | 'read', { kind, name }: Placed): string[] {
  const granted = (['anonymous', ...CREDENTIAL_ROLES] as const).filter((role) =>
    ACCESS[kind][action][role]?.some(([first]) => typeof first !== 'string' || first === name),
  );
  return [...granted, 'registry'];
}

function mapOf<Item>(items: readonly Item[], entryOf: (item: Item) => [string, unknown]): object {
  return Object.fromEntries(items.map(entryOf));
}

function channelOf(channel: Placed): object {
  const { address, description, levels, messages, retained = false } = channel;
  return {
    address,
    description: retained ? `${description} An empty payload clears it.` : description,
    parameters: mapOf(levels, (level) => [level, {}]),
    messages: mapOf(Object.keys(messages), (name) => [
      name,
      { $ref: `#/components/messages/${name}` },
    ]),
    'x-publishers': rolesThat('publish', channel),
    'x-readers': rolesThat('read', channel),
  };
}

/** As input, a schema allows unknown fields, which is what lets a newer mesh add some. */
function jsonSchemaOf(name: string, schema: z.ZodObject): object {
  const versioned = z.object({
    schema_version: z.literal(SCHEMA_VERSION).nullish(),
    ...schema.shape,
  });
  return { title: name, ...z.toJSONSchema(versioned, { target: 'draft-7', io: 'input' }) };
}

/** The content of each file under contract/. */
export function contractFiles(): Record<string, object> {
  const channels = (Object.keys(CHANNELS) as TopicKind[]).flatMap(place);
  const schemas: Schemas = Object.assign({}, ...channels.map(({ messages }) => messages));
  const document = {
    asyncapi: '3.0.0',
    info: {
      title: 'jobwire',
      version: String(SCHEMA_VERSION),
      description:
        'The topics of a mesh with the default prefix. Operations are those of a client that publishes. x-publishers and x-readers name roles, some of which are held to their own job, name or client id: see docs/reference/access.md.',
    },
    defaultContentType: 'application/json',
    servers: { local: { host: '127.0.0.1:1883', protocol: 'mqtt' } },
    channels: mapOf(channels, (channel) => [channel.id, channelOf(channel)]),
    operations: mapOf(channels, ({ id, retained = false, qos = 1 }) => [
      id,
      {
        action: 'send',
        channel: { $ref: `#/channels/${id}` },
        bindings: { mqtt: { qos, retain: retained } },
      },
    ]),
    components: {
      messages: mapOf(Object.keys(schemas), (name) => [
        name,
        { name, payload: { $ref: `./schemas/${name}.json` } },
      ]),
    },
  };
  return {
    'asyncapi.json': document,
    ...mapOf(Object.entries(schemas), ([name, schema]) => [
      `schemas/${name}.json`,
      jsonSchemaOf(name, schema),
    ]),
  };
}
