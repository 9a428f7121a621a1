import { setTimeout as sleep } from 'node:timers/promises';
import { openBull } from './bullmq.ts';
import { compare, inTurns, percentile, type Row, type Settings } from './figures.ts';
import { flood, openJob, paced, report } from './load.ts';
import type { RedisServer, Rig, Site } from './rig.ts';

const PER_SECOND = 200;
const COUNT = 500;
const SETTLE_MS = 250;

/** A job that is running and waited for. Calling it ends the job, and resolves as the waiter wakes. */
type Finish = () => Promise<unknown>;
type Round = () => Promise<number[]>;

async function roundOf(prepare: () => Promise<Finish>): Promise<Round> {
  // One round is too few for V8 to optimise either side.
  await flood(100, async () => (await prepare())());
  return async () => {
    const finishes = await Promise.all(Array.from({ length: COUNT }, prepare));
    await sleep(SETTLE_MS);
    return paced(PER_SECOND, COUNT, async (at) => {
      const startMs = performance.now();
      await finishes[at]?.();
      return performance.now() - startMs;
    });
  };
}

async function jobwire(rig: Rig, site: Site): Promise<Round> {
  await rig.up(site);
  const [submitter, agent] = [await rig.client(site), await rig.client(site)];
  const prepare = async (): Promise<Finish> => {
    const jobId = await openJob(submitter);
    const waiting = submitter.wait(jobId);
    await report(agent, jobId, 'started');
    await submitter.status(jobId);
    return () => {
      void report(agent, jobId, 'completed', 'done');
      return waiting;
    };
  };
  return roundOf(prepare);
}

/** Its clock starts when the worker's handler returns. */
async function bull(rig: Rig, redis: RedisServer): Promise<Round> {
  const returns = new Map<string | undefined, (result: string) => void>();
  const { queue, events } = await openBull(
    rig,
    redis,
    COUNT,
    (job) => new Promise((resolve) => returns.set(job.id, resolve)),
  );
  const prepare = async (): Promise<Finish> => {
    const job = await queue.add('job', { prompt: 'Review the last commit' });
    const waiting = job.waitUntilFinished(events);
    while (!returns.has(job.id)) await sleep(10);
    return () => {
      returns.get(job.id)?.('done');
      return waiting;
    };
  };
  return roundOf(prepare);
}

export async function latency(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const [site, lax] = [await rig.site('Redis'), await rig.site('Redis', 'everysec')];
  const times = await inTurns(rounds, {
    SQLite: await jobwire(rig, await rig.site('SQLite')),
    Redis: await jobwire(rig, site),
    bull: await bull(rig, site.redis as RedisServer),
    'Redis at everysec': await jobwire(rig, lax),
    laxBull: await bull(rig, lax.redis as RedisServer),
  });
  const pairs = [
    ['SQLite', 'bull'],
    ['Redis', 'bull'],
    ['Redis at everysec', 'laxBull'],
  ] as const;
  return pairs.flatMap(([store, peer]) =>
    [50, 99].map((rank) => {
      const pick = (round: number[]): number => percentile(round, rank / 100);
      const work = `Result to waiter, p${rank} in ms, ${store}`;
      return compare(work, times[store].map(pick), ['BullMQ', times[peer].map(pick)], {
        atMost: 2,
      });
    }),
  );
}
