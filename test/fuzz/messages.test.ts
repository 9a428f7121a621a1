import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { MAX_JSON_DEPTH, MAX_MESSAGE_BYTES } from '../../protocol/basics.ts';
import { bridgeStatusSchema, livenessSchema, observationSchema } from '../../protocol/bridge.ts';
import { commandSchemas } from '../../protocol/commands.ts';
import { checkMessage, JOURNALLED } from '../../protocol/journal.ts';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { querySchemas } from '../../protocol/queries.ts';
import { reportSchema } from '../../protocol/report.ts';
import { beatSchema } from '../../protocol/runs.ts';
import { rejectionSchema, stateSchema } from '../../protocol/state.ts';
import { Topics } from '../../protocol/topics.ts';
import { workerStatusSchema } from '../../protocol/workers.ts';
import { Registry } from '../../registry/engine/registry.ts';
import { openSqliteStore } from '../../store/sqlite.ts';
import { NAMES, shapedLike } from './from-schema.ts';
import { damagedJson, forAll, oddText, oddValue, pick, scratchFolder } from './inputs.ts';

const topics = new Topics('jobwire');
const name = pick(NAMES);

function command(what, body, job_id = 'a', key = `${what} ${job_id}`) {
  const origin = { host: 'a', folder: '/work', job_id };
  return [`commands/${what}/me`, { request_id: 'r', key, origin, body }];
}

const on = (path: string, body) =>
  fc.tuple(
    name.map((id) => path.replace('+', id)),
    body,
  );
const seen = (...items) => ['bridges/a/observations', { run: 'a', items }];

const commands = Object.entries(commandSchemas).map(([what, schema]) =>
  fc
    .tuple(shapedLike(schema), name, fc.oneof(fc.nat(99).map(String), oddText))
    .map(([body, id, key]) => command(what, body, id, key)),
);

function passing(weight: number, ...sources: fc.Arbitrary<any>[]) {
  const passes = ([path, body]) => 'value' in check(path, JSON.stringify(body));
  return { weight, arbitrary: fc.oneof(...sources.map((source) => source.filter(passes))) };
}

const anyMessage = fc.oneof(
  passing(4, on('jobs/+/events', shapedLike(reportSchema.omit({ job_id: true })))),
  passing(1, on('jobs/+/stream', shapedLike(beatSchema))),
  passing(1, on('bridges/+/status', shapedLike(bridgeStatusSchema))),
  passing(1, on('workers/+/status', shapedLike(workerStatusSchema))),
  passing(1, on('agents/+/liveness', shapedLike(livenessSchema))),
  passing(
    4,
    shapedLike(observationSchema).map((item: any) => seen({ ...item, job_id: 'a' })),
  ),
  passing(2, commands[0]),
  passing(5, ...commands),
);

const anyQuery = fc.oneof(
  ...Object.entries(querySchemas).map(([what, schema]) =>
    fc.tuple(fc.constant(what), fc.oneof({ arbitrary: shapedLike(schema), weight: 4 }, oddValue)),
  ),
  fc.tuple(name, oddValue),
);

const about = { job_id: 'a', attempt: 1, revision: 1 };
const READY = {
  ...{ kind: 'look', agent: 'a', condition: 'ready', why: '', typeable: true, at_prompt: true },
  ...{ life: null, progress: false, reset_at_ms: null },
};
/** A job in a pane, a headless one and an agent, for the odd messages to act on. */
const OPENING = [
  ['bridges/a/status', { online: true, connection_id: 'a', run: 'a', started_at: '', host: 'a' }],
  command('submit', { prompt: 'Review', target: 'tmux:a' }),
  seen({ ...about, kind: 'located', pane: 'a', workdir: '/work' }),
  seen({ ...about, ...READY, revision: 2 }),
  command('submit', { prompt: 'make', run: { argv: ['make'], format: 'text' } }, 'b'),
  command('start', { job_id: 'b', attempt: 1 }),
  command('register', { name: 'a', role: 'a', target: 'tmux:a', pane: 'a' }),
];

function check(path, payload: string | Uint8Array) {
  return checkMessage(topics.parse(`jobwire/${path}`) as any, Buffer.from(payload)) as any;
}

/** The real registry on a real store. Its clock runs fast, and nothing it publishes is sent on. */
async function withRegistry(parent: string, use) {
  const folder = mkdtempSync(join(parent, 'store-'));
  const store = await openSqliteStore(join(folder, 'db'));
  let fail: any;
  const failure = new Promise((_resolve, reject) => (fail = reject));
  const published: [string, string][] = [];
  const awaited = new Map();
  let hear: any;
  let nowMs = 1.8e12;
  const registry = await Registry.start({
    store,
    topics,
    link: {
      isHealthy: () => true,
      onReconnect: () => {},
      subscribe: async (_filter, handle) => {
        hear = handle;
      },
      publish: async (topic, payload) => {
        published.push([topic, String(payload)]);
        awaited.get(topic)?.(JSON.parse(String(payload)));
      },
    },
    policy: {
      ...{ defaults: DEFAULT_LIMITS, retentionMs: 1e9, keepMs: null, quota: 10 },
      ...{ staleAfterMs: 2000, evictAfterMs: 4000 },
    },
    time: { monotonicMs: () => nowMs, wallMs: () => nowMs },
    log: pino({ level: 'error' }, { write: (line) => fail(new Error(line)) }),
  });
  const ask = (what, body) =>
    new Promise<any>((resolve) => {
      const client = `c${awaited.size}`;
      awaited.set(topics.of('reply', client), resolve);
      hear(
        topics.of('query', what, client),
        Buffer.from(JSON.stringify({ request_id: 'r', body })),
      );
    });
  const send = async (messages) => {
    const checked = messages.map(([path, body]) => check(path, JSON.stringify(body)));
    await store.append(checked.flatMap(({ value }) => value ?? []));
    nowMs += 900;
    return (await ask('list', {})).result.items;
  };
  try {
    await Promise.race([use({ send, ask, published }), failure]);
  } finally {
    await registry.stop();
    await store.close();
    rmSync(folder, { recursive: true });
  }
}

test('any payload on a journalled topic is an entry that can be stored, or a stated problem', async () => {
  const samples = fc.sample(anyMessage, { seed: 1, numRuns: 100 });
  const kinds = samples.map(([path]) => topics.parse(`jobwire/${path}`)?.kind);
  expect(new Set(kinds)).toEqual(new Set(JOURNALLED));
  const damaged = samples.map(([path, body]) =>
    fc.tuple(fc.constant(path), fc.oneof(damagedJson([body]), fc.uint8Array())),
  );
  await forAll(1000, [fc.oneof(...damaged)], ([path, payload]) => {
    const { value, problem } = check(path, payload);
    if (problem) rejectionSchema.parse({ ...problem, topic: path });
    else expect(JSON.parse(JSON.stringify(value)).type).toBe(value.type);
  });
});

test('JSON is taken up to its limit of depth, and refused from there to the limit of size', () =>
  forAll(
    12,
    [pick([MAX_JSON_DEPTH - 1, MAX_JSON_DEPTH, 20_000, MAX_MESSAGE_BYTES / 8]), fc.boolean()],
    (depth, inList) => {
      const [open, close] = inList ? '[]' : ['{"a":', '}'];
      const data = `${open.repeat(depth)}1${close.repeat(depth)}`;
      const { problem } = check('jobs/a/events', `{"event":"started","data":${data}}`);
      expect(problem?.code).toBe(depth < MAX_JSON_DEPTH ? undefined : 'TOO_LARGE');
    },
  ));

test('the registry applies whatever passes, publishes sound states and answers any query', () => {
  const folder = scratchFolder();
  const batches = fc.array(fc.array(anyMessage, { size: 'max', maxLength: 12 }), {
    size: 'max',
    maxLength: 8,
  });
  return forAll(20, [batches, fc.array(anyQuery)], (messages, queries) =>
    withRegistry(folder, async ({ send, ask, published }) => {
      expect(await send(OPENING)).toHaveLength(2);
      for (const batch of messages) await send(batch);
      for (const [what, body] of queries) {
        const { error } = await ask(what, body);
        expect(error?.code).not.toBe('INTERNAL');
      }
      for (const [topic, payload] of published) {
        if (topic.endsWith('/state') && payload) stateSchema.parse(JSON.parse(payload));
      }
    }),
  );
});

test('a prompt, a group and an answer come back from the store as they were sent', () => {
  const folder = scratchFolder();
  const text = oddText.map((odd) => `a${odd.toWellFormed()}z`);
  return forAll(10, [fc.array(text, { minLength: 5 })], (texts) =>
    withRegistry(folder, async ({ send, ask }) => {
      await send(
        texts.flatMap((sent, at) => [
          command('submit', { prompt: sent, group: sent }, `j${at}`),
          [`jobs/j${at}/events`, { event: 'completed', result: sent }],
        ]),
      );
      for (const [at, sent] of texts.entries()) {
        const job_id = `j${at}`;
        const [task, output, list] = await Promise.all([
          ask('task', { job_id }),
          ask('output', { job_id }),
          ask('list', { group: sent }),
        ]);
        expect([task.result.prompt, output.result.text]).toEqual([sent, sent]);
        expect(list.result.items).toHaveLength(texts.filter((other) => other === sent).length);
      }
    }),
  );
});
