import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { JobwireError } from '../protocol/errors.ts';
import type { JournalEntry } from '../protocol/journal.ts';
import { PAGE_RECORDS, type Snapshot } from './bulk.ts';
import type { RedisKeys } from './redis-commit.ts';
import type { Blob, StoredRecord } from './store.ts';

/** How long the copies outlive an export that was killed. */
const COPY_TTL_MS = 60_000;
/** A copy may take this share of the memory that Redis has left. The rest is the mesh's. */
const ROOM_SHARE = 0.8;

// Copies the given keys, and the blobs of the jobs that have not ended. Gives what it copied.
const COPY_SCRIPT = `
  local copied = {}
  local function copy(key)
    if redis.call('COPY', key, ARGV[1] .. key) == 0 then return end
    redis.call('PEXPIRE', ARGV[1] .. key, ARGV[2])
    copied[#copied + 1] = key
  end
  for _, key in ipairs(KEYS) do copy(key) end
  local unfinished = redis.call('ZDIFF', 2, ARGV[3], ARGV[4])
  for _, id in ipairs(unfinished) do copy(ARGV[5] .. id) end
  return {copied, unfinished}`;

export interface RedisPlace {
  readonly redis: Redis;
  readonly keys: RedisKeys;
  readonly namespace: string;
  readonly description: string;
}

/** Where the keys of the snapshot's moment are read. */
interface View {
  keyOf(key: string): string;
  blobsKeyOf(jobId: string): string;
  /** Why what was read may not be of one moment, if so. */
  doubt(): Promise<string | undefined>;
  close(): Promise<void>;
}

/** A key may come more than once. A prefix holds nothing that is special in a pattern. */
export async function* scanKeys(redis: Redis, pattern: string): AsyncGenerator<string[]> {
  for await (const keys of redis.scanStream({ match: pattern, count: 1000 })) {
    if (keys.length > 0) yield keys;
  }
}

/** What follows `start` in the names of the keys that have it. */
async function suffixesOf(redis: Redis, start: string): Promise<string[]> {
  const found = new Set<string>();
  for await (const keys of scanKeys(redis, `${start}*`)) {
    for (const key of keys) found.add(key.slice(start.length));
  }
  return [...found];
}

export async function hasWriter({ redis, keys }: RedisPlace): Promise<boolean> {
  // Not the lease, which a frozen writer has lost and may yet take again.
  const holder = await redis.hget(keys.of('meta'), 'holder');
  return holder !== null && Number((await redis.pubsub('NUMSUB', holder))[1]) > 0;
}

async function writerPlace({ redis, keys }: RedisPlace): Promise<string> {
  return String(await redis.hmget(keys.of('meta'), 'epoch', 'cursor'));
}

/** With no writer nothing changes, so nothing is copied, and even a full Redis can be read. */
function viewInPlace(place: RedisPlace, writerBefore: string): View {
  return {
    keyOf: (key) => key,
    blobsKeyOf: (jobId) => place.keys.ofJob('blobs', jobId),
    doubt: async () =>
      (await hasWriter(place)) || (await writerPlace(place)) !== writerBefore
        ? 'A mesh was started on it meanwhile'
        : undefined,
    close: async () => undefined,
  };
}

/** Redis checks its limit only as a script begins, and past the limit it refuses the mesh's writes. */
async function checkRoom({ redis, description }: RedisPlace, keys: string[]): Promise<void> {
  const info = await redis.info('memory');
  const bytesOf = (field: string): number =>
    Number(new RegExp(`^${field}:(\\d+)`, 'm').exec(info)?.[1] ?? 0);
  if (bytesOf('maxmemory') === 0) return;
  const sizes = await Promise.all(keys.map((key) => redis.memory('USAGE', key, 'SAMPLES', 200)));
  const neededBytes = sizes.reduce<number>((sum, bytes) => sum + (bytes ?? 0), 0) / ROOM_SHARE;
  if (bytesOf('used_memory') + neededBytes < bytesOf('maxmemory')) return;
  throw new JobwireError(
    'STORE_UNSAFE',
    `${description} needs ${Math.ceil(neededBytes / 2 ** 20)} MiB free under its maxmemory to export a running mesh. Raise maxmemory, or stop the mesh first: then it needs none.`,
  );
}

async function viewOfCopies(place: RedisPlace, jobKind: string, kinds: string[]): Promise<View> {
  const { redis, keys } = place;
  const changing = kinds.flatMap((kind) => [
    ...(['records', 'live', 'ended'] as const).map((name) => keys.ofKind(name, kind)),
    keys.ranks(kind, null),
  ]);
  changing.push(keys.of('journal'));
  const ofJobs = [keys.ofKind('live', jobKind), keys.ofKind('ended', jobKind)];
  const blobsKeyOf = (jobId: string): string => keys.ofJob('blobs', jobId);
  await checkRoom(place, [...changing, ...(await redis.zdiff(2, ofJobs)).map(blobsKeyOf)]);
  const start = `${place.namespace}:export:${randomUUID()}:`;
  const settings = [start, COPY_TTL_MS, ...ofJobs, blobsKeyOf('')];
  const made = await redis.eval(COPY_SCRIPT, changing.length, ...changing, ...settings);
  const [copied, unfinishedIds] = made as [string[], string[]];
  const copies = copied.map((key) => start + key);
  const unfinished = new Set(unfinishedIds);
  const keepAll = (): Promise<number[]> =>
    Promise.all(copies.map((key) => redis.pexpire(key, COPY_TTL_MS)));
  const keeping = setInterval(() => keepAll().catch(() => undefined), COPY_TTL_MS / 4).unref();
  return {
    keyOf: (key) => start + key,
    blobsKeyOf: (jobId) => (unfinished.has(jobId) ? start : '') + blobsKeyOf(jobId),
    doubt: async () =>
      (await keepAll()).includes(0) ? 'Its snapshot was gone before it had been read' : undefined,
    close: async () => {
      clearInterval(keeping);
      if (copies.length > 0) await redis.unlink(copies).catch(() => undefined);
    },
  };
}

/** A record's tag is kept only in the name of an index. It never changes, so it is not copied. */
async function tagsOf({ redis, keys }: RedisPlace, kind: string): Promise<Map<string, string>> {
  const tags = new Map<string, string>();
  for (const json of await suffixesOf(redis, `${keys.ranks(kind, null)}:`)) {
    const tag: string = JSON.parse(json);
    for await (const pairs of redis.zscanStream(keys.ranks(kind, tag), { count: 1000 })) {
      for (let at = 0; at < pairs.length; at += 2) tags.set(pairs[at], tag);
    }
  }
  return tags;
}

async function* recordsOf(
  place: RedisPlace,
  { keyOf }: View,
  kind: string,
): AsyncGenerator<StoredRecord[]> {
  const { redis, keys } = place;
  const ranksKey = keyOf(keys.ranks(kind, null));
  const tags = (await redis.exists(ranksKey)) ? await tagsOf(place, kind) : undefined;
  const recordsKey = keyOf(keys.ofKind('records', kind));
  // A scan repeats a field only if the hash shrinks, and this one no longer changes.
  for await (const pairs of redis.hscanStream(recordsKey, { count: PAGE_RECORDS })) {
    const ids = (pairs as string[]).filter((_, at) => at % 2 === 0);
    if (ids.length === 0) continue;
    const [live, ended, ranks] = await Promise.all([
      redis.smismember(keyOf(keys.ofKind('live', kind)), ids),
      redis.zmscore(keyOf(keys.ofKind('ended', kind)), ids),
      redis.zmscore(ranksKey, ids),
    ]);
    yield ids.map((id, at) => ({
      kind,
      id,
      live: live[at] === 1,
      index:
        ranks[at] == null ? undefined : { rank: Number(ranks[at]), tag: tags?.get(id) ?? null },
      endedAtMs: ended[at] == null ? undefined : Number(ended[at]),
      value: JSON.parse(pairs[2 * at + 1]),
    }));
  }
}

async function blobsOf(redis: Redis, view: View, jobId: string): Promise<Blob[]> {
  const texts = await redis.hgetall(view.blobsKeyOf(jobId));
  return Object.entries(texts).map(([name, json]) => ({ jobId, name, text: JSON.parse(json) }));
}

/** A commit trims what it has applied, so all that is left is still to be. */
async function* journalOf(redis: Redis, key: string): AsyncGenerator<JournalEntry[]> {
  for (let after: string | undefined = '0-0'; after !== undefined; ) {
    const items: [string, string[]][] = await redis.xrange(key, `(${after}`, '+', 'COUNT', 16);
    for (const [, fields] of items) yield JSON.parse(fields[1] ?? '[]');
    after = items.at(-1)?.[0];
  }
}

export async function takeRedisSnapshot(
  place: RedisPlace,
  jobKind: string,
  likelyKinds: readonly string[],
): Promise<Snapshot> {
  const { redis, keys, description } = place;
  const writerBefore = await writerPlace(place);
  const running = await hasWriter(place);
  // The first record of a kind may be written between the scan and the copy.
  const found = await suffixesOf(redis, keys.ofKind('records', ''));
  const kinds = [...new Set([...found, ...likelyKinds])].sort();
  const identity = await redis.hget(keys.of('meta'), 'identity');
  const view = running
    ? await viewOfCopies(place, jobKind, kinds)
    : viewInPlace(place, writerBefore);
  return {
    running,
    identity,
    kinds,
    records: (kind) => recordsOf(place, view, kind),
    blobs: async (jobIds) =>
      (await Promise.all(jobIds.map((id) => blobsOf(redis, view, id)))).flat(),
    journal: () => journalOf(redis, view.keyOf(keys.of('journal'))),
    verify: async () => {
      const doubt = await view.doubt();
      if (!doubt) return;
      throw new JobwireError(
        'STORE_BUSY',
        `Could not export ${description}. ${doubt}. Run this again.`,
      );
    },
    close: view.close,
  };
}
