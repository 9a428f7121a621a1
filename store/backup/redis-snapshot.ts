import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { JobwireError } from '../../protocol/errors.ts';
import type { JournalEntry } from '../../protocol/journal.ts';
import type { RedisKeys } from '../redis-commit.ts';
import { fieldsOf, hasListener, pairsOf, suffixesOf } from '../redis-connection.ts';
import type { Blob, StoredRecord } from '../store.ts';
import type { Snapshot } from './bulk.ts';
import { type OldRecord, UNDO_LOGS } from './redis-undo.ts';

/** How long an undo log outlives an export that was killed. */
const UNDO_TTL_MS = 60_000;

// The snapshot's moment: it opens the undo log and copies the journal, which is short.
const BEGIN_SCRIPT = `
  redis.call('HSET', KEYS[1], 'open', 1)
  redis.call('PEXPIRE', KEYS[1], ARGV[1])
  redis.call('SADD', KEYS[2], KEYS[1])
  redis.call('COPY', KEYS[3], KEYS[4])
  return 1 + redis.call('PEXPIRE', KEYS[4], ARGV[1])`;

export interface RedisSource {
  readonly redis: Redis;
  readonly keys: RedisKeys;
  readonly description: string;
}

/** What makes reads at different times reads of one moment. */
interface View {
  /** A key that need not exist. */
  readonly undoLog: string;
  readonly journal: string;
  /** Why what was read may not be of one moment, if so. */
  problem(): Promise<string | undefined>;
  close(): Promise<void>;
}

export async function hasWriter({ redis, keys }: RedisSource): Promise<boolean> {
  // Not the lease, which a frozen writer has lost and may yet take again.
  return hasListener(redis, await redis.hget(keys.of('meta'), 'holder'));
}

async function writerPosition({ redis, keys }: RedisSource): Promise<string> {
  return String(await redis.hmget(keys.of('meta'), 'epoch', 'cursor'));
}

/** With no writer nothing changes, so nothing is written, and even a full Redis can be read. */
function viewAtRest(source: RedisSource, undoLog: string, writerBefore: string): View {
  return {
    undoLog,
    journal: source.keys.of('journal'),
    problem: async () =>
      (await hasWriter(source)) || (await writerPosition(source)) !== writerBefore
        ? 'A mesh was started on it meanwhile'
        : undefined,
    close: async () => undefined,
  };
}

async function viewWithUndo({ redis, keys }: RedisSource, undoLog: string): Promise<View> {
  const [logs, journal] = [`${keys.namespace}:${UNDO_LOGS}`, `${undoLog}:journal`];
  const names = [undoLog, logs, keys.of('journal'), journal];
  const madeCount = await redis.eval(BEGIN_SCRIPT, names.length, ...names, UNDO_TTL_MS);
  const made = [undoLog, journal].slice(0, Number(madeCount));
  const keepAll = (): Promise<number[]> =>
    Promise.all(made.map((key) => redis.pexpire(key, UNDO_TTL_MS)));
  const keeping = setInterval(() => keepAll().catch(() => undefined), UNDO_TTL_MS / 4).unref();
  return {
    undoLog,
    journal,
    problem: async () =>
      (await keepAll()).includes(0) ? 'Its snapshot was gone before it had been read' : undefined,
    close: async () => {
      clearInterval(keeping);
      await Promise.allSettled([redis.unlink(made), redis.srem(logs, undoLog)]);
    },
  };
}

/** A record's tag is kept only in the name of an index. It never changes. */
async function tagsOf({ redis, keys }: RedisSource, kind: string): Promise<Map<string, string>> {
  const tags = new Map<string, string>();
  for (const json of await suffixesOf(redis, `${keys.ranks(kind, null)}:`)) {
    const tag: string = JSON.parse(json);
    for await (const pairs of redis.zscanStream(keys.ranks(kind, tag), { count: 1000 })) {
      for (let at = 0; at < pairs.length; at += 2) tags.set(pairs[at], tag);
    }
  }
  return tags;
}

/** Every record that there was at the moment, some more than once, and some that came later. */
async function* versionsOf(
  { redis, keys }: RedisSource,
  { undoLog }: View,
  kind: string,
): AsyncGenerator<[id: string, OldRecord][]> {
  const start = `records:${kind}:`;
  for await (const page of fieldsOf(redis, keys.ofKind('records', kind))) {
    const ids = page.map(([id]) => id);
    const [live, ended, ranks, old] = await Promise.all([
      redis.smismember(keys.ofKind('live', kind), ids),
      redis.zmscore(keys.ofKind('ended', kind), ids),
      redis.zmscore(keys.ranks(kind, null), ids),
      // Last: what is not in the log by now was unchanged through all the reads before.
      redis.hmget(undoLog, ...ids.map((id) => start + id)),
    ]);
    yield page.map(([id, json], at) => [
      id,
      old[at] ? JSON.parse(old[at]) : [json, live[at], ended[at] ?? false, ranks[at] ?? false],
    ]);
  }
  // The scan may have missed one that was deleted.
  for await (const page of fieldsOf(redis, undoLog, `${start}*`)) {
    yield page.map(([field, old]) => [field.slice(start.length), JSON.parse(old)]);
  }
}

async function* recordsOf(
  source: RedisSource,
  view: View,
  kind: string,
): AsyncGenerator<StoredRecord[]> {
  const ranked = await source.redis.exists(source.keys.ranks(kind, null));
  const tags = ranked ? await tagsOf(source, kind) : new Map<string, string>();
  const seen = new Set<string>();
  for await (const page of versionsOf(source, view, kind)) {
    const records: StoredRecord[] = [];
    for (const [id, [json, live, endedAtMs, rank]] of page) {
      if (json === false || seen.has(id)) continue;
      seen.add(id);
      records.push({
        kind,
        id,
        live: live === 1,
        index: rank === false ? undefined : { rank: Number(rank), tag: tags.get(id) ?? null },
        endedAtMs: endedAtMs === false ? undefined : Number(endedAtMs),
        value: JSON.parse(json),
      });
    }
    if (records.length > 0) yield records;
  }
}

async function blobsOf({ redis, keys }: RedisSource, view: View, jobId: string): Promise<Blob[]> {
  const [texts, old] = await Promise.all([
    redis.hgetall(keys.ofJob('blobs', jobId)),
    redis.hget(view.undoLog, `blobs:${jobId}`),
  ]);
  // Lua writes an empty list as an object.
  const pairs = old === null ? Object.entries(texts) : pairsOf(Object.values(JSON.parse(old)));
  return pairs.map(([name, json]) => ({ jobId, name, text: JSON.parse(json) }));
}

async function kindsOf({ redis, keys }: RedisSource, { undoLog }: View): Promise<string[]> {
  const kinds = new Set(await suffixesOf(redis, keys.ofKind('records', '')));
  // A kind's key goes with its last record.
  for await (const page of fieldsOf(redis, undoLog, 'records:*')) {
    for (const [field] of page) kinds.add(field.split(':')[1] ?? '');
  }
  return [...kinds].sort();
}

/** A commit trims what it has applied, so all that is left is still to be. */
async function* journalOf(redis: Redis, key: string): AsyncGenerator<JournalEntry[]> {
  for (let after: string | undefined = '0-0'; after !== undefined; ) {
    const items: [string, string[]][] = await redis.xrange(key, `(${after}`, '+', 'COUNT', 16);
    for (const [, fields] of items) yield JSON.parse(fields[1] ?? '[]');
    after = items.at(-1)?.[0];
  }
}

export async function takeRedisSnapshot(source: RedisSource): Promise<Snapshot> {
  const { redis, keys, description } = source;
  const writerBefore = await writerPosition(source);
  const running = await hasWriter(source);
  const identity = await redis.hget(keys.of('meta'), 'identity');
  const undoLog = `${keys.namespace}:export:${randomUUID()}`;
  const view = running
    ? await viewWithUndo(source, undoLog)
    : viewAtRest(source, undoLog, writerBefore);
  return {
    running,
    identity,
    kinds: () => kindsOf(source, view),
    records: (kind) => recordsOf(source, view, kind),
    blobs: async (jobIds) =>
      (await Promise.all(jobIds.map((id) => blobsOf(source, view, id)))).flat(),
    journal: () => journalOf(redis, view.journal),
    verify: async () => {
      const problem = await view.problem();
      if (!problem) return;
      const message = `Could not export ${description}. ${problem}. Run this again.`;
      throw new JobwireError('STORE_BUSY', message);
    },
    close: view.close,
  };
}
