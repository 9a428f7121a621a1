import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { startRedisServer } from '../support/redis.ts';
import { STORES, test, type World } from '../support/world.ts';
import { DONE } from './rig.ts';

const STATUS = 'jobwire/registry/status';

async function retainedOn(world: World, filter: string) {
  const client = await world.mqtt({ protocolVersion: 5 });
  const found = {};
  client.on('message', (topic, payload, { properties }) => {
    found[topic] = [payload.toString('latin1'), properties?.correlationData?.toString()];
  });
  await client.subscribeAsync(filter, { qos: 1 });
  await client.unsubscribeAsync(filter);
  return found;
}

describe.concurrent('after kill -9', () => {
  test.for(STORES)(
    'on %s, what was acknowledged as retained is there',
    async (store, { world }) => {
      await world.useStore(store);
      const open = ['--allow-topic', 'home/#'];
      const keep = async (messages) => {
        const client = await world.mqtt({ protocolVersion: 5 });
        const terms = {
          qos: 1,
          retain: true,
          properties: { correlationData: Buffer.from('c') },
        } as const;
        for (const [topic, text] of messages)
          await client.publishAsync(topic, Buffer.from(text, 'latin1'), terms);
      };
      const mesh = await world.up('--no-bridge', ...open);
      await keep([
        ['home/a', 'old'],
        ['home/b', '\0\xff'],
        ['home/c', 'x'],
        ['python/mqtt/jobs/j/events', DONE],
      ]);
      await world.reaches('j', { status: 'completed' });
      await mesh.kill();
      // With no registry, these stay in the journal.
      const broker = await world.start('broker', ...open).ready();
      await keep([
        ['home/a', 'new'],
        ['home/c', ''],
      ]);
      await broker.kill();
      for (const part of [['broker'], ['up', '--no-bridge']]) {
        const again = await world.start(...part, ...open).ready();
        expect(await retainedOn(world, 'home/#')).toEqual({
          'home/a': ['new', 'c'],
          'home/b': ['\0\xff', 'c'],
        });
        expect(Object.values(await retainedOn(world, 'python/#'))).toEqual([[DONE, 'c']]);
        await again.kill();
      }
      await world.start('broker').ready();
      expect(Object.keys(await retainedOn(world, '#'))).toEqual(['python/mqtt/jobs/j/events']);
    },
  );
});

test.concurrent('--allow-topic refuses a filter of ours, and one that is none', async ({
  world,
}) => {
  for (const filter of [
    'jobwire/#',
    '$SYS/#',
    'python/mqtt/jobs/+/events',
    'a/#/b',
    '$share/g/a',
  ]) {
    const { code, stderr } = await world.cli('broker', '--allow-topic', filter);
    expect([code, stderr]).toEqual([64, expect.stringContaining(filter)]);
  }
});

test.concurrent('retained topics tell whether a registry lives, how far behind it is, and what the broker counts', async ({
  world,
}) => {
  const redis = await startRedisServer(world.dir, []);
  world.defer(redis.stop);
  world.env.JOBWIRE_REDIS = redis.url;
  await world.broker();
  const registry = await world.start('registry').ready();
  const [seen, counters] = [await world.watch(STATUS), await world.watch('$SYS/#')];
  const isWell = () => seen.at(-1)?.online && seen.at(-1).behind_ms < 2000;
  await until(isWell);
  redis.server.signal('SIGSTOP');
  await until(() => seen.at(-1).behind_ms > 3000);
  redis.server.signal('SIGCONT');
  await until(isWell);
  await registry.kill();
  await until(() => seen.at(-1).online === false);
  expect(JSON.parse((await retainedOn(world, STATUS))[STATUS][0]).online).toBe(false);

  const count = (name) =>
    counters.findLast(({ $topic }) => $topic === `$SYS/broker/${name}`)?.$text;
  await until(() => count('clients/connected') >= 2);
  expect(count('uptime')).toMatch(/^[1-9]\d+ seconds$/);
  for (const name of ['bytes', 'messages', 'publish/messages'])
    for (const way of ['received', 'sent'])
      expect(Number(count(`${name}/${way}`))).toBeGreaterThan(2);
});
