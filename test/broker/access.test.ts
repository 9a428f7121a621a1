import { describe, expect, test } from 'vitest';
import { ACCESS } from '../../broker/access.ts';
import { isLoopback } from '../../broker/listeners.ts';
import { identify } from '../../broker/login.ts';
import { commandSchemas } from '../../protocol/commands.ts';
import { CREDENTIAL_ROLES, PROOF_USER, proofOf } from '../../protocol/credentials.ts';
import { querySchemas } from '../../protocol/queries.ts';
import { until } from '../support/processes.ts';
import { DONE, liveness, OPERATOR, PERSISTENT, startBroker, topics, VERSIONS } from './rig.ts';

const ROLES = [...CREDENTIAL_ROLES, 'anonymous', 'registry'];
const PUBLIC = 'anonymous watcher bridge operator orchestrator worker';

/**
 * Topic: who may publish, who may read. The registry may do everything. The job is `mine`, `other`
 * does not exist, the bridge is `one`, and ME is the client's own id.
 */
const TABLE = {
  'jobwire/jobs/mine/events': [
    'anonymous bridge operator worker job orchestrator',
    `${PUBLIC} job`,
  ],
  'jobwire/jobs/other/events': ['anonymous bridge operator worker', PUBLIC],
  'python/mqtt/jobs/mine/events': [
    'anonymous bridge operator worker job orchestrator',
    `${PUBLIC} job`,
  ],
  'python/mqtt/jobs/other/events': ['anonymous bridge operator worker', PUBLIC],
  'jobwire/jobs/mine/stream': ['operator', 'operator'],
  'jobwire/jobs/mine/state': ['', `${PUBLIC} job`],
  'jobwire/jobs/other/state': ['', PUBLIC],
  'jobwire/jobs/mine/result': ['', `${PUBLIC} job`],
  'jobwire/jobs/other/result': ['', PUBLIC],
  'jobwire/agents/a/liveness': ['bridge', PUBLIC],
  'jobwire/bridges/one/status': ['bridge', PUBLIC],
  'jobwire/bridges/two/status': ['', PUBLIC],
  'jobwire/alerts': ['', PUBLIC],
  'jobwire/rejected': ['', PUBLIC],
  'jobwire/commands/submit/ME': ['operator orchestrator', 'operator'],
  'jobwire/commands/cancel/ME': ['operator orchestrator', 'operator'],
  'jobwire/commands/resolve/ME': ['operator', 'operator'],
  'jobwire/commands/hold/ME': ['operator', 'operator'],
  'jobwire/commands/start/ME': ['operator', 'operator'],
  'jobwire/commands/retry/ME': ['operator orchestrator', 'operator'],
  'jobwire/commands/approve/ME': ['operator', 'operator'],
  'jobwire/commands/deny/ME': ['operator', 'operator'],
  'jobwire/commands/grant/ME': ['operator', 'operator'],
  'jobwire/commands/revoke/ME': ['operator', 'operator'],
  'jobwire/commands/register/ME': ['operator', 'operator'],
  'jobwire/commands/start_agents/ME': ['operator', 'operator'],
  'jobwire/commands/stop_agents/ME': ['operator', 'operator'],
  'jobwire/commands/clean/ME': ['operator', 'operator'],
  'jobwire/commands/open_group/ME': ['operator orchestrator', 'operator'],
  'jobwire/commands/resume_group/ME': ['operator', 'operator'],
  'jobwire/commands/heartbeat/ME': ['operator', 'operator'],
  'jobwire/commands/unregister/ME': ['operator', 'operator'],
  'jobwire/commands/reserve/ME': ['operator orchestrator', 'operator'],
  'jobwire/commands/release/ME': ['operator orchestrator', 'operator'],
  'jobwire/commands/send/ME': ['operator', 'operator'],
  'jobwire/commands/ack/ME': ['operator', 'operator'],
  'jobwire/commands/submit/other': ['operator', 'operator'],
  'jobwire/queries/status/ME': ['operator watcher orchestrator', 'operator'],
  'jobwire/queries/list/ME': ['operator watcher orchestrator', 'operator'],
  'jobwire/queries/logs/ME': ['operator watcher', 'operator'],
  'jobwire/queries/output/ME': ['operator watcher orchestrator', 'operator'],
  'jobwire/queries/prompts/ME': ['operator', 'operator'],
  'jobwire/queries/bridges/ME': ['operator watcher orchestrator', 'operator'],
  'jobwire/queries/agents/ME': ['operator watcher orchestrator', 'operator'],
  'jobwire/queries/history/ME': ['operator watcher', 'operator'],
  'jobwire/queries/alerts/ME': ['operator watcher', 'operator'],
  'jobwire/queries/approvals/ME': ['operator watcher', 'operator'],
  'jobwire/queries/reservations/ME': ['operator watcher', 'operator'],
  'jobwire/queries/task/ME': ['operator', 'operator'],
  'jobwire/queries/inbox/ME': ['operator', 'operator'],
  'jobwire/queries/tokens/ME': ['operator', 'operator'],
  'jobwire/queries/bridge/ME': ['operator', 'operator'],
  'jobwire/queries/claim/ME': ['operator bridge', 'operator'],
  'jobwire/queries/launch/ME': ['operator bridge', 'operator'],
  'jobwire/queries/standing/ME': ['operator bridge', 'operator'],
  'jobwire/queries/chore/ME': ['operator bridge', 'operator'],
  'jobwire/queries/check_output/ME': ['operator watcher orchestrator', 'operator'],
  'jobwire/queries/briefing/ME': ['operator', 'operator'],
  'jobwire/queries/status/other': ['operator', 'operator'],
  'jobwire/queries/claim/other': ['operator', 'operator'],
  'jobwire/replies/ME': ['', 'operator bridge watcher orchestrator'],
  'jobwire/replies/other': ['', 'operator'],
  'jobwire/bridges/one/orders/mine': ['', 'operator bridge'],
  'jobwire/bridges/two/orders/mine': ['', 'operator'],
  'jobwire/bridges/one/standing': ['', 'operator bridge'],
  'jobwire/bridges/two/standing': ['', 'operator'],
  'jobwire/bridges/one/observations': ['bridge', 'operator'],
  'jobwire/bridges/two/observations': ['', 'operator'],
  'jobwire/bridges/one/inspect/ME': ['operator', 'operator bridge'],
  'jobwire/bridges/two/inspect/ME': ['operator', 'operator'],
  'jobwire/registry/pulse/p': ['', 'operator'],
  'jobwire/registry/status': ['', PUBLIC],
  'jobwire/workers/one/status': ['operator worker', 'operator'],
  'jobwire/workers/two/status': ['operator', 'operator'],
  'jobwire/workers/one/job': ['', 'operator worker'],
  'jobwire/workers/two/job': ['', 'operator'],
};
const NOWHERE = ['jobwire/nothing', '$SYS/x/heartbeat'];
/** These are open only with `--allow-topic`. */
const OPEN = ['python/mqtt/sample', 'elsewhere'];
const OPEN_ROW = ['anonymous bridge operator orchestrator worker guest', `${PUBLIC} guest`];

const CLIENT_IDS = {
  bridge: 'jobwire-bridge-one',
  registry: 'jobwire-registry-1',
  worker: 'jobwire-worker-one',
};

async function logIn(rig, role, more = {}) {
  const clientId = CLIENT_IDS[role] ?? role;
  const token = CREDENTIAL_ROLES.includes(role)
    ? await rig.token(role, role === 'job' ? { job_id: 'mine', attempt: 1 } : {})
    : { registry: OPERATOR }[role];
  return Object.assign(await rig.connect({ clientId, token, ...more }), { clientId, token });
}

test('every kind of topic, command and query has a row', () => {
  const rows = Object.keys(TABLE).map((topic) => topics.parse(topic));
  const named = (kind) => new Set(rows.filter((row) => row.kind === kind).map((r) => r.names[0]));
  // The type of ACCESS gives it a key for each kind in the protocol.
  expect(new Set([...rows.map((row) => row.kind), 'open', 'counter'])).toEqual(
    new Set(Object.keys(ACCESS)),
  );
  expect(named('command')).toEqual(new Set(Object.keys(commandSchemas)));
  expect(named('query')).toEqual(new Set(Object.keys(querySchemas)));
});

/** The table must hold whichever way a client comes at a topic, and however much else is open. */
const WAYS = [
  { version: 4, way: 'plainly' },
  { version: 5, way: 'plainly' },
  { version: 4, way: 'with every topic allowed', openFilters: ['#', '+/jobs/#'] },
  { version: 5, way: 'shared and by alias', openFilters: ['#'], share: '$share/g/', byAlias: true },
];

describe.each(WAYS)(
  'protocol level $version, $way',
  ({ version, openFilters, share = '', byAlias }) => {
    test.each(ROLES)('%s against every topic', async (role) => {
      const rig = await startBroker({ openFilters });
      const table = {
        ...TABLE,
        ...Object.fromEntries(openFilters ? OPEN.map((one) => [one, OPEN_ROW]) : []),
      };
      await rig.job('mine');
      const wire = await logIn(rig, role, { version });
      const own = (topic) => topic.replace('ME', wire.clientId);
      const all = [...Object.keys(TABLE).map(own), ...OPEN, ...NOWHERE];
      const allowed = (column) =>
        Object.entries(table)
          .filter(([, row]) => role === 'registry' || row[column].split(' ').includes(role))
          .map(([topic]) => own(topic));

      const codes = await wire.subscribe(...all.map((topic) => share + topic));
      expect(all.filter((_topic, at) => codes[at] === 1)).toEqual(allowed(1));
      expect(new Set([1, ...codes])).toEqual(new Set([1, version === 5 ? 0x87 : 0x80]));
      wire.send({
        cmd: 'unsubscribe',
        messageId: 900,
        unsubscriptions: all.map((one) => share + one),
      });
      expect((await wire.subscribe(`${share}#`))[0] === 1).toBe(allowed(1).length > 0);
      for (const topic of all) await rig.link.publish(topic, 'x', false);
      await wire.settle();
      expect(wire.messages.map(({ topic }) => topic)).toEqual(allowed(1));

      const forbidden = new Set();
      await rig.link.subscribe(topics.of('rejected'), (_topic, payload) => {
        const { code, topic } = JSON.parse(payload.toString());
        if (code === 'FORBIDDEN') forbidden.add(topic);
      });
      const refused = new Set();
      for (const topic of all) {
        const more = byAlias ? { properties: { topicAlias: 1 } } : {};
        let answer = await wire.publish(topic, DONE, more);
        if (byAlias) answer = await wire.publish('', DONE, more);
        if (answer.reasonCode === 0x87) refused.add(topic);
      }
      await wire.settle();
      expect(all.filter((topic) => !forbidden.has(topic))).toEqual(allowed(0));
      if (version === 5) expect(refused).toEqual(forbidden);
      const reports = allowed(0)
        .filter((topic) => role !== 'registry' && topic.endsWith('/events'))
        .flatMap((topic) => (byAlias ? [topic, topic] : topic));
      const stamp = role === 'orchestrator' ? 'anonymous' : role;
      expect((await rig.journal()).map(({ sender }) => sender)).toEqual(reports.map(() => stamp));
    });
  },
);

test.each(ROLES)('a will of %s is held to the table, delayed or not', async (role) => {
  const rig = await startBroker({ openFilters: ['#'] });
  await rig.job('mine');
  const heard = [];
  await rig.link.subscribe('#', (topic, payload) => heard.push([topic, payload.toString()]));
  const { token } = await logIn(rig, role);
  const rows = Object.entries({ ...TABLE, elsewhere: OPEN_ROW });
  for (const [at, [name, [publishers]]] of rows.entries()) {
    const topic = name.replace('ME', CLIENT_IDS[role] ?? role);
    const will = { topic, payload: DONE, properties: { willDelayInterval: at % 2 } };
    await (await logIn(rig, role, { will, token })).leave({ reasonCode: 4 });
    const [, text] = await until(() => heard.shift());
    const isAllowed = role === 'registry' || publishers.split(' ').includes(role);
    expect([topic, JSON.parse(text).code !== 'FORBIDDEN']).toEqual([topic, isAllowed]);
  }
});

test('a response topic cannot have a reader publish where the sender may not', async () => {
  const rig = await startBroker({ openFilters: ['#'] });
  const [reader, asker] = [
    await rig.connect({ token: OPERATOR }),
    await rig.connect({ clientId: 'me' }),
  ];
  await reader.subscribe('ask', 'jobwire/rejected');
  const kept = ['answers/1', 'jobwire/replies/me'];
  const removed = [
    'jobwire/commands/submit/me',
    'jobwire/replies/other',
    'python/mqtt/jobs/a/events',
    '$SYS/broker/uptime',
  ];
  for (const responseTopic of [...kept, ...removed])
    await asker.publish('ask', '', { properties: { responseTopic } });
  await reader.settle();
  const asks = reader.messages.filter(({ topic }) => topic === 'ask');
  expect(asks.map(({ properties }) => properties?.responseTopic)).toEqual([
    ...kept,
    ...removed.map(() => undefined),
  ]);
  expect(reader.texts.filter((text) => text.includes('response topic was removed'))).toHaveLength(
    4,
  );
});

test("joining another role's shared subscription takes nothing from it", async () => {
  const rig = await startBroker();
  const [operator, stranger] = [await logIn(rig, 'operator'), await logIn(rig, 'anonymous')];
  for (const wire of [operator, stranger]) await wire.subscribe('$share/g/jobwire/#');
  for (const text of ['1', '2']) await rig.link.publish('jobwire/alerts', text, false);
  await Promise.all([operator.settle(), stranger.settle()]);
  expect([operator.texts, stranger.texts]).toEqual([
    ['1', '2'],
    ['1', '2'],
  ]);
});

test('the counters can be read by those who read public topics, and set by nobody', async () => {
  const rig = await startBroker({ openFilters: ['#', '$other/#'] });
  const readers = [];
  for (const role of ROLES) {
    const wire = await logIn(rig, role);
    if ((await wire.subscribe('$SYS/#'))[0] === 1) readers.push(role);
    expect((await wire.publish('$SYS/broker/uptime', '0', { retain: true })).reasonCode).toBe(0x87);
  }
  expect(readers.sort()).toEqual([...PUBLIC.split(' '), 'registry'].sort());
});

test("a job's token reports for its attempt only", async () => {
  const rig = await startBroker();
  const wire = await rig.connect({ token: await rig.token('job', { job_id: 'j', attempt: 2 }) });
  const codes = [];
  for (const attempt of [undefined, 1, 2, 3]) {
    const report = JSON.stringify({ event: 'completed', attempt, sender: 'operator' });
    codes.push((await wire.publish('jobwire/jobs/j/events', report)).reasonCode);
  }
  expect(codes).toEqual([0x87, 0x87, 0, 0x87]);
  expect(await rig.journal()).toMatchObject([{ sender: 'job', report: { attempt: 2 } }]);
});

test("a bridge can neither forge, replace nor clear another's liveness", async () => {
  const rig = await startBroker();
  const one = await logIn(rig, 'bridge');
  const two = await rig.connect({ clientId: 'jobwire-bridge-two', token: OPERATOR });
  const post = async (wire, payload) =>
    (await wire.publish('jobwire/agents/a/liveness', payload, { retain: true })).reasonCode;
  expect(await post(one, liveness('a', 'two'))).toBe(0x87);
  expect(await post(one, liveness('b', 'one'))).toBe(0x87);
  expect(await post(two, liveness('a', 'two'))).toBe(0);
  await two.settle();
  expect([await post(one, liveness('a', 'one')), await post(one, '')]).toEqual([0x87, 0x87]);
  expect(await post(two, '')).toBe(0);
});

test('a bridge answers only those who asked it', async () => {
  const rig = await startBroker();
  const [bridge, operator] = [await logIn(rig, 'bridge'), await logIn(rig, 'operator')];
  const answer = async () => (await bridge.publish('jobwire/replies/operator', '{}')).reasonCode;
  await operator.publish('jobwire/bridges/two/inspect/operator', '{}');
  expect(await answer()).toBe(0x87);
  await operator.publish('jobwire/bridges/one/inspect/operator', '{}');
  expect(await answer()).toBe(0);
});

test('tokens that are wrong, or not for this client id, are refused', async () => {
  const rig = await startBroker();
  const [watcher, bridge] = [await rig.token('watcher'), await rig.token('bridge')];
  const worker = await rig.token('worker');
  for (const login of [
    { token: 'meant for another broker' },
    { token: `${watcher}x` },
    { token: `jw_${'0'.repeat(12)}_unknown` },
    ...[undefined, watcher, bridge].flatMap((token) => [
      { token, clientId: 'jobwire-bridge-two' },
      { token, clientId: 'jobwire-registry-1' },
      { token, clientId: 'jobwire-worker-one' },
    ]),
    ...['one', 'jobwire-worker-two', 'jobwire-bridge-one'].map((clientId) => ({
      token: worker,
      clientId,
    })),
  ]) {
    expect((await rig.connect(login)).code).toBe(0x87);
    expect((await rig.connect({ ...login, version: 4 })).code).toBe(5);
  }
  // Under any other id a bridge's token is anonymous.
  const other = await rig.connect({ token: bridge });
  expect((await other.publish('jobwire/bridges/one/observations', '{}')).reasonCode).toBe(0x87);
});

test('only loopback gets in without a token', async () => {
  const rules = { store: undefined, operatorToken: OPERATOR };
  const roles = [];
  for (const address of [
    '127.0.0.9',
    '::1',
    '::ffff:127.0.0.1',
    '192.0.2.1',
    '::ffff:192.0.2.1',
    '',
  ]) {
    const login = { clientId: 'c', password: undefined, loopback: isLoopback(address) };
    roles.push((await identify(login, rules))?.role);
  }
  expect(roles).toEqual(['anonymous', 'anonymous', 'anonymous', undefined, undefined, undefined]);
});

test('a client id, a session and a pending reply stay with their owner', async () => {
  const rig = await startBroker();
  const [token, other] = [await rig.token('watcher'), await rig.token('watcher')];
  const first = await rig.connect({ clientId: 'ops', token, ...PERSISTENT });
  const thieves = async () => {
    for (const thief of [undefined, other, OPERATOR]) {
      expect((await rig.connect({ clientId: 'ops', token: thief })).code).toBe(0x85);
    }
  };
  await thieves();
  await first.leave();
  await thieves();

  const asker = await rig.connect({ clientId: 'asker', token: OPERATOR });
  await asker.publish('jobwire/queries/claim/asker', '{}');
  await asker.leave();
  const heir = await rig.connect({ clientId: 'asker', token });
  await heir.subscribe('jobwire/replies/asker');
  expect((await heir.publish('jobwire/queries/list/asker', '{}')).reasonCode).toBe(0x87);
  await rig.link.publish('jobwire/replies/asker', 'the prompt', false);
  await heir.settle();
  expect(heir.texts).toEqual([]);
});

test('revoking drops a connection, its session and its will; an outage does not', async () => {
  const rig = await startBroker();
  const will = { topic: 'jobwire/jobs/mine/events', payload: DONE, qos: 1 };
  const [job, watcher] = [
    await logIn(rig, 'job', { will, ...PERSISTENT }),
    await logIn(rig, 'watcher'),
  ];
  rig.outage.on = true;
  expect((await rig.connect({ token: watcher.token })).code).toBe(0x88);
  expect((await rig.connect({ token: watcher.token, version: 4 })).code).toBe(3);
  expect((await rig.connect({ token: OPERATOR })).code).toBe(0);
  rig.outage.on = false;
  await rig.revoke(job.token);
  expect((await job.next('disconnect')).reasonCode).toBe(0x87);
  expect((await rig.connect({ token: job.token })).code).toBe(0x87);
  expect((await rig.connect({ clientId: 'job', ...PERSISTENT })).connack).toMatchObject({
    reasonCode: 0,
    sessionPresent: false,
  });
  await watcher.settle();
  expect(await rig.journal()).toEqual([]);
});

test.each(VERSIONS)('requireAuth leaves strangers the proof and no more (%i)', async (version) => {
  const rig = await startBroker({ requireAuth: true });
  expect((await rig.connect({ version })).code).toBe(version === 5 ? 0x87 : 5);
  const holder = await rig.connect({ clientId: 'nonce', token: OPERATOR });
  const will = { topic: 'jobwire/jobs/j/events', payload: DONE, qos: 1 };
  const wire = await rig.connect({ version, clientId: 'nonce', username: PROOF_USER, will });
  wire.send({ cmd: 'pingreq' });
  await wire.until(() => wire.packets.length === 2);
  expect(wire.packets).toMatchObject([{ topic: PROOF_USER, qos: 0 }, { cmd: 'pingresp' }]);
  expect(wire.texts).toEqual([proofOf(OPERATOR, 'nonce')]);
  expect(await wire.subscribe('#')).toEqual([version === 5 ? 0x87 : 0x80]);
  await expect(wire.publish('jobwire/jobs/j/events', DONE)).rejects.toThrow('closed');
  await holder.settle();
  expect(await rig.journal()).toEqual([]);
});
