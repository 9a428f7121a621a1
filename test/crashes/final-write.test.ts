import { describe, expect } from 'vitest';
import { openRedisStore } from '../../store/redis.ts';
import { readEvents } from '../dashboard/served.ts';
import { type Running, until } from '../support/processes.ts';
import { startRedisServer } from '../support/redis.ts';
import { test, type World } from '../support/world.ts';
import { finalEntries } from './checks.ts';
import { reporter } from './reporter.ts';
import { needsMount, smallHome } from './small-disk.ts';
import { tripwire } from './tripwire.ts';
import { DURABLE } from './victims.ts';

const FINAL_STATE = /"final":true/;
/** A resting `up` commits a report with an id at once. Any other is journalled first. */
const SHORTCUT = { id: 'last' };
const JOURNAL = { seq: 9 };

function eventsOf(world: World, up: Running, lastId: string) {
  return readEvents(world, /dashboard at (\S+)/.exec(up.stdout)?.[1] ?? '', lastId);
}

/** A running job, with a reader of each kind that has seen it start. */
async function watchedJob(world: World, up: Running) {
  const mesh = await world.client();
  const { job_id: id } = await mesh.submit({ prompt: 'p', workdir: null });
  await world.emit(id, 'started');
  const follower = world.start('logs', id, '--follow', '--json');
  const live = await eventsOf(world, up, '0');
  await until(() => follower.lines.length === 2 && live.events.length === 2);
  const waited = mesh.wait(id);
  const report = await reporter(world);
  return {
    id,
    complete: (more: object = SHORTCUT) =>
      report(id, { event: 'completed', result: 'The answer', ...more }),
    async expectOneFinalEntry(recovered: Running) {
      const state = await waited;
      const reloaded = await world.history(id);
      expect(finalEntries(reloaded)).toMatchObject([
        { status: 'completed', revision: state.revision },
      ]);
      const resumed = await world.cli('logs', id, '--follow', '--after', '2', '--json');
      expect(resumed.jsonLines).toEqual(reloaded.slice(2));
      expect(finalEntries((await follower.done).jsonLines)).toEqual(finalEntries(reloaded));
      expect(follower.jsonLines).toEqual(reloaded.slice(0, follower.lines.length));

      // An entry of another job shows that a stream has nothing more to say of this one.
      await world.emit('fence', 'started');
      const read = async (lastId: string) => {
        const { events } = await eventsOf(world, recovered, lastId);
        await until(() => events.some(({ job_id }) => job_id === 'fence'));
        return events;
      };
      const seen = [...live.events];
      const streams = [await read('0'), [...seen, ...(await read(seen.at(-1).id))]];
      for (const events of streams) {
        expect(events.filter(({ job_id }) => job_id === id)).toMatchObject(reloaded);
      }
      const results = await world.watch(`jobwire/jobs/${id}/result`);
      expect(await until(() => results[0])).toMatchObject(state);
    },
  };
}

describe.concurrent('incident 34', () => {
  test.for([
    ['the final commit fails, and arrives after the recovery', FINAL_STATE, false, JOURNAL],
    ['the final commit succeeds and its reply is lost', FINAL_STATE, true, {}],
    ['the shortcut fails, and arrives after the recovery', FINAL_STATE, false, SHORTCUT],
    ['the shortcut succeeds and its reply is lost', FINAL_STATE, true, SHORTCUT],
    ['the result is journalled and that reply is lost', /"event":"completed"/, true, JOURNAL],
  ] as const)('on Redis: %s', async ([, request, succeeds, mark], { world }) => {
    const redis = await startRedisServer(world.dir, DURABLE);
    world.defer(redis.stop);
    const store = await openRedisStore(redis, 'jobwire');
    world.defer(() => store.close());
    const wire = await tripwire(world, redis.port, request);
    const up = await world.up('--no-bridge', `--redis=redis://127.0.0.1:${wire.port}`);
    const job = await watchedJob(world, up);

    const acknowledged = job.complete(mark);
    const deliver = await wire.tripped;
    if (succeeds) await deliver();
    const committed = finalEntries(await store.jobHistory(job.id, 0, 10));
    expect(committed).toHaveLength(succeeds && request === FINAL_STATE ? 1 : 0);
    wire.mend();
    await acknowledged;
    await world.reaches(job.id, { final: true });
    if (!succeeds) await deliver();
    const outcomes = (await world.history(job.id)).map(({ outcome }) => outcome);
    expect(outcomes).not.toContain('refused');

    await job.expectOneFinalEntry(up);
  });

  test('on SQLite: the disk has room for the report, and none for its commit', async ({
    world,
    skip,
  }) => {
    needsMount(skip);
    const home = await smallHome(world);
    const up = await home.start('up', '--no-bridge').ready();
    const job = await watchedJob(world, up);
    const answer = 'x'.repeat(800_000);
    home.fill(1_200_000);

    await job.complete({ ...JOURNAL, result: answer });
    await until(() => up.stderr.includes('the store failed'));
    home.free();

    await job.expectOneFinalEntry(up);
    expect((await (await world.client()).output(job.id)).text === answer).toBe(true);
  });

  test('on SQLite: the registry is killed between the commit and its publish', async ({
    world,
  }) => {
    const first = await world.up('--no-bridge');
    const job = await watchedJob(world, first);
    await first.kill();
    const broker = await world.broker();
    const wire = await tripwire(world, world.port, FINAL_STATE);
    const via = `--broker=mqtt://127.0.0.1:${wire.port}`;
    const registry = await world.start('registry', via).ready();

    await Promise.all([job.complete(), wire.tripped]);
    await Promise.all([registry.kill(), broker.kill()]);

    await job.expectOneFinalEntry(await world.up('--no-bridge'));
  });
});
