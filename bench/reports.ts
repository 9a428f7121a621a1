import { setTimeout as sleep } from 'node:timers/promises';
import { jetstream, jetstreamManager } from '@nats-io/jetstream';
import { connect as connectNats } from '@nats-io/transport-node';
import type { MqttClient } from 'mqtt';
import { openBull } from './bullmq.ts';
import { compare, inTurns, type Row, type Settings } from './figures.ts';
import { flood, openJob } from './load.ts';
import { type RedisServer, type Rig, STORES, type StoreName } from './rig.ts';

const PUBLISHERS = 4;
const IN_FLIGHT = PUBLISHERS * 100;
const REPORT_BYTES = 200;
const JOBS = 1000;
const FEW_JOBS = 50;

type Round = () => Promise<number>;

let serial = 0;

/** Each has an id and a detail of its own, so it is checked for a repeat and changes the state. */
function nextReport(): string {
  const id = (serial++).toString(36).padStart(12, '0');
  return `${`{"event":"progress","id":"${id}","detail":"${id} `.padEnd(REPORT_BYTES - 2, 'x')}"}`;
}

function several<Client>(open: () => Promise<Client>): Promise<Client[]> {
  return Promise.all(Array.from({ length: PUBLISHERS }, open));
}

function floodMqtt(
  publishers: readonly MqttClient[],
  jobIds: readonly string[],
  heard: () => number,
): Promise<number> {
  const before = heard();
  return flood(
    IN_FLIGHT,
    async (number, lane) => {
      const topic = `jobwire/jobs/${jobIds[number % jobIds.length]}/events`;
      await publishers[lane % PUBLISHERS]?.publishAsync(topic, nextReport(), { qos: 1 });
    },
    async (count) => {
      while (heard() - before < count) await sleep(1);
    },
  );
}

/** A report counts when a subscriber has a state whose revision includes it. */
async function jobwire(rig: Rig, store: StoreName, jobs: number): Promise<Round> {
  const site = await rig.site(store);
  await rig.up(site);
  const mesh = await rig.client(site);
  const jobIds = await Promise.all(Array.from({ length: jobs }, () => openJob(mesh)));
  const subscriber = await rig.mqtt(site.url);
  const revisions = new Map<string, number>();
  let applied = 0;
  subscriber.on('message', (topic, payload) => {
    const { revision } = JSON.parse(payload.toString());
    applied += revision - (revisions.get(topic) ?? 1);
    revisions.set(topic, revision);
  });
  await subscriber.subscribeAsync('jobwire/jobs/+/state', { qos: 1 });
  const publishers = await several(() => rig.mqtt(site.url));
  return () => floodMqtt(publishers, jobIds, () => applied);
}

async function mosquitto(rig: Rig): Promise<Round> {
  const url = await rig.mosquitto();
  const jobIds = Array.from({ length: JOBS }, (_, at) => `${at}`.padStart(12, '0'));
  const subscriber = await rig.mqtt(url);
  let relayed = 0;
  subscriber.on('message', () => relayed++);
  await subscriber.subscribeAsync('jobwire/jobs/+/events', { qos: 1 });
  const publishers = await several(() => rig.mqtt(url));
  return () => floodMqtt(publishers, jobIds, () => relayed);
}

async function nats(rig: Rig): Promise<Round> {
  const servers = await rig.nats();
  const connections = await several(() => connectNats({ servers }));
  for (const connection of connections) rig.defer(() => connection.close());
  const streams = await Promise.all(
    connections.map(async (connection) => {
      const manager = await jetstreamManager(connection);
      await manager.streams.add({ name: 'reports', subjects: ['jobs.*.events'], storage: 'file' });
      return jetstream(connection);
    }),
  );
  return () =>
    flood(IN_FLIGHT, async (number, lane) => {
      await streams[lane % PUBLISHERS]?.publish(`jobs.${number % JOBS}.events`, nextReport());
    });
}

/** An event counts when the listener has it. */
async function bullProgress(rig: Rig, redis: RedisServer): Promise<Round> {
  const { queue, events } = await openBull(rig, redis, 1, async () => undefined);
  const waiting = { delay: 3_600_000 };
  const jobs = await Promise.all(Array.from({ length: JOBS }, () => queue.add('job', {}, waiting)));
  let lastHeard: unknown;
  events.on('progress', ({ data }) => {
    lastHeard = data;
  });
  // Its stream of events is capped, so a listener that falls behind misses some and cannot count.
  const settled = async (): Promise<void> => {
    const last = nextReport();
    await jobs[0]?.updateProgress(last);
    while (lastHeard !== last) await sleep(1);
  };
  return () =>
    flood(IN_FLIGHT, async (at) => jobs[at % JOBS]?.updateProgress(nextReport()), settled);
}

export async function reports(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const rates = await inTurns(rounds, {
    SQLite: await jobwire(rig, 'SQLite', JOBS),
    Redis: await jobwire(rig, 'Redis', JOBS),
    nats: await nats(rig),
    mosquitto: await mosquitto(rig),
    bull: await bullProgress(rig, await rig.redis('everysec')),
    'SQLite, few': await jobwire(rig, 'SQLite', FEW_JOBS),
    'Redis, few': await jobwire(rig, 'Redis', FEW_JOBS),
  });
  return STORES.flatMap((store) => {
    const work = `Reports/s over 1,000 jobs, ${store}`;
    return [
      compare(work, rates[store], ['JetStream', rates.nats], { atLeast: 1 }),
      compare(work, rates[store], ['Mosquitto', rates.mosquitto], { atLeast: 0.55 }),
      compare(work, rates[store], ['BullMQ progress at everysec', rates.bull]),
      compare(`Reports/s over ${FEW_JOBS} jobs, ${store}`, rates[`${store}, few`], [
        'JetStream',
        rates.nats,
      ]),
    ];
  });
}
