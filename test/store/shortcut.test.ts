import { setTimeout as sleep, setImmediate as yieldToOthers } from 'node:timers/promises';
import { pino } from 'pino';
import { describe, expect } from 'vitest';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { Topics } from '../../protocol/topics.ts';
import { REAL_TIME } from '../../registry/engine/mesh-clock.ts';
import { Registry } from '../../registry/engine/registry.ts';
import { Shortcut } from '../../registry/engine/shortcut.ts';
import { storeOf } from '../data/stores.ts';
import { until } from '../support/processes.ts';
import { STORES, test, type World } from '../support/world.ts';

const report = (event: string, id?: string): any => ({
  type: 'report',
  jobId: 'j',
  report: { event, id, detail: id },
});

/** A resting registry on a real store, whose writes can be seen and held up. */
async function resting(world: World, kind: (typeof STORES)[number]) {
  await world.useStore(kind);
  const store = await storeOf(world);
  world.defer(() => store.close());
  const { append, commit } = Object.getPrototypeOf(store);
  const writes = { journalled: [] as unknown[], beforeAdmitting: async () => {} };
  store.append = (entries: any) => {
    writes.journalled.push(...entries.map((entry) => entry.report.detail));
    return append.call(store, entries);
  };
  store.commit = async (changes) => {
    if (changes.admits) await writes.beforeAdmitting();
    return commit.call(store, changes);
  };
  const shortcut = new Shortcut(store);
  const opened = shortcut.open.bind(shortcut);
  let onOpen = () => {};
  shortcut.open = (take) => {
    opened(take);
    onOpen();
  };
  const nothing = async () => {};
  const registry = await Registry.start({
    ...{ store, shortcut, topics: new Topics('jobwire'), time: REAL_TIME },
    link: { publish: nothing, subscribe: nothing, onReconnect: nothing, isHealthy: () => true },
    policy: {
      ...{ defaults: DEFAULT_LIMITS, retentionMs: 1e9, keepMs: null, quota: 10 },
      ...{ staleMs: 1e9, evictMs: 1e9 },
    },
    log: pino({ level: 'silent' }),
  });
  world.defer(() => registry.stop());
  await new Promise<void>((resolve) => (onOpen = resolve));
  const applied = async () =>
    (await store.jobHistory('j', 0, 99)).map(({ report }) => report?.detail ?? report?.event);
  return { shortcut, writes, applied };
}

describe.for(STORES)('the shortcut on %s', (kind) => {
  test('acknowledges a report only when it is committed, and journals nothing', async ({
    world,
  }) => {
    const { shortcut, writes, applied } = await resting(world, kind);
    writes.beforeAdmitting = () => sleep(20);
    await shortcut.append([report('completed', 'a')]);
    expect([await applied(), writes.journalled]).toEqual([['a'], []]);
  });

  test('journals what it fails to commit, ahead of what came meanwhile', async ({ world }) => {
    const { shortcut, writes, applied } = await resting(world, kind);
    writes.beforeAdmitting = () => yieldToOthers().then(() => Promise.reject(new Error('no room')));
    await Promise.all(['a', 'b'].map((id) => shortcut.append([report('progress', id)])));
    expect(writes.journalled).toEqual(['a', 'b']);
    await until(async () => (await applied()).length === 2);
    expect(await applied()).toEqual(['a', 'b']);
  });

  test('is closed to a report without an id, and to those behind it', async ({ world }) => {
    const { shortcut, writes, applied } = await resting(world, kind);
    const first = shortcut.append([report('started')]);
    for (let hop = 0; hop < 20 && writes.journalled.length === 0; hop++) await undefined;
    await Promise.all([first, shortcut.append([report('completed', 'b')])]);
    await until(async () => (await applied()).length === 2);
    expect([await applied(), writes.journalled]).toEqual([
      ['started', 'b'],
      [undefined, 'b'],
    ]);
  });
});
