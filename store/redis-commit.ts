import type { Redis } from 'ioredis';
import { KEEP_UNDO_LOGS } from './backup/redis-undo.ts';
import { chunksOf } from './history-chunks.ts';
import type { Commit, StoredRecord } from './store.ts';

export type RedisCommand = (string | number)[];
type KindKey = 'records' | 'live' | 'ended';

/** Lua's `unpack` takes fewer than 8,000 values. Even, so that pairs stay together. */
const MAX_ARGUMENTS = 2000;

/**
 * A full Redis refuses a script only if its first write is one that takes memory. The writer must
 * get through, because only its commits drain the journal and delete old jobs. What it adds is
 * bounded by the journal, whose appends are still refused.
 */
export const EVEN_IF_FULL = `redis.call('HDEL', KEYS[1], '')`;

/** Runs a flat list of commands, each led by its length, if the epoch is still the writer's. */
const commitScript = (firstWrite: string): string => `
  if (redis.call('HGET', KEYS[1], 'epoch') or '0') ~= ARGV[1] then return 0 end
  ${firstWrite}
  ${KEEP_UNDO_LOGS}
  local at = 2
  while at <= #ARGV do
    local length = tonumber(ARGV[at])
    redis.call(unpack(ARGV, at + 1, at + length))
    at = at + length + 1
  end
  return 1`;

const COMMIT_SCRIPT = commitScript(EVEN_IF_FULL);
/** Its first write changes nothing, and is one that a full Redis refuses. */
const ADMIT_SCRIPT = commitScript(`redis.call('HSETNX', KEYS[1], 'epoch', '0')`);

const GET_OR_SET_SCRIPT = `
  ${EVEN_IF_FULL}
  redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2])
  return redis.call('HGET', KEYS[1], ARGV[1])`;

/** Runs the commands as one, and tells whether it did: it does not if the epoch has changed. */
export async function runUnderEpoch(
  redis: Redis,
  keys: RedisKeys,
  epoch: number,
  commands: readonly RedisCommand[],
  { unlessFull }: { unlessFull?: boolean } = {},
): Promise<boolean> {
  const script = unlessFull ? ADMIT_SCRIPT : COMMIT_SCRIPT;
  const flat: RedisCommand = [script, 2, keys.of('meta'), keys.ofKind('records', ''), epoch];
  for (const command of commands) flat.push(command.length, ...command);
  return (await redis.call('eval', flat)) === 1;
}

/** Gives a field of the meta key, which it sets if it is missing. */
export async function getOrSetMeta(
  redis: Redis,
  keys: RedisKeys,
  field: string,
  value: string | number,
): Promise<string> {
  return String(await redis.eval(GET_OR_SET_SCRIPT, 1, keys.of('meta'), field, value));
}

/** From format 2 on these have the format in their names, which keeps older processes off them. */
const NAMED_BY_FORMAT = new Set(['records', 'journal', 'lease']);

/** The name of every key. No id or kind holds a colon, and a tag comes last. */
export class RedisKeys {
  constructor(
    readonly namespace: string,
    readonly format: number,
  ) {}

  of(name: 'meta' | 'lease' | 'journal' | 'history' | 'writers' | KindKey): string {
    const hasFormat = this.format > 1 && NAMED_BY_FORMAT.has(name);
    return `${this.namespace}:${name}${hasFormat ? this.format : ''}`;
  }

  ofKind(name: KindKey, kind: string): string {
    return `${this.of(name)}:${kind}`;
  }

  ofJob(name: 'revisions' | 'blobs', jobId: string): string {
    return `${this.namespace}:${name}:${jobId}`;
  }

  ranks(kind: string, tag: string | null): string {
    return `${this.namespace}:ranks:${kind}${tag === null ? '' : `:${JSON.stringify(tag)}`}`;
  }
}

/** Gathers the arguments of like commands on one key into one command. */
class CommandBatch {
  private readonly arguments = new Map<string, RedisCommand>();

  add(command: string, key: string, ...more: RedisCommand): void {
    const name = `${command} ${key}`;
    const known = this.arguments.get(name);
    if (known) known.push(...more);
    else this.arguments.set(name, more);
  }

  *commands(): Generator<RedisCommand> {
    for (const [name, all] of this.arguments) {
      const space = name.indexOf(' ');
      for (let at = 0; at < all.length; at += MAX_ARGUMENTS) {
        yield [name.slice(0, space), name.slice(space + 1), ...all.slice(at, at + MAX_ARGUMENTS)];
      }
    }
  }
}

function putRecord(writes: CommandBatch, keys: RedisKeys, record: StoredRecord): void {
  const { kind, id, value, live, index, endedAtMs } = record;
  writes.add('HSET', keys.ofKind('records', kind), id, JSON.stringify(value));
  writes.add(live ? 'SADD' : 'SREM', keys.ofKind('live', kind), id);
  if (endedAtMs === undefined) writes.add('ZREM', keys.ofKind('ended', kind), id);
  else writes.add('ZADD', keys.ofKind('ended', kind), endedAtMs, id);
  if (!index) return;
  writes.add('ZADD', keys.ranks(kind, null), index.rank, id);
  if (index.tag) writes.add('ZADD', keys.ranks(kind, index.tag), index.rank, id);
}

/** `purgedSeqs` are the places in the global history of the jobs that the commit purges. */
export function commandsOf(commit: Commit, keys: RedisKeys, purgedSeqs: string[]): RedisCommand[] {
  const removals = new CommandBatch();
  for (const seq of purgedSeqs) removals.add('XDEL', keys.of('history'), seq);
  for (const jobId of commit.purgedJobs) {
    removals.add('DEL', keys.ofJob('revisions', jobId), keys.ofJob('blobs', jobId));
  }
  for (const { kind, id, tag } of commit.deletions) {
    removals.add('HDEL', keys.ofKind('records', kind), id);
    removals.add('SREM', keys.ofKind('live', kind), id);
    removals.add('ZREM', keys.ofKind('ended', kind), id);
    removals.add('ZREM', keys.ranks(kind, null), id);
    if (tag) removals.add('ZREM', keys.ranks(kind, tag), id);
  }
  const writes = new CommandBatch();
  for (const record of commit.records) putRecord(writes, keys, record);
  const ordered: RedisCommand[] = [];
  for (const { chunk, last } of chunksOf(commit.history)) {
    ordered.push(['XADD', keys.of('history'), `${last.seq}-0`, 'json', JSON.stringify(chunk)]);
    writes.add('ZADD', keys.ofJob('revisions', last.job_id), last.revision, `${last.seq}-0`);
  }
  for (const { jobId, name, text } of commit.blobs) {
    const key = keys.ofJob('blobs', jobId);
    ordered.push(text === null ? ['HDEL', key, name] : ['HSET', key, name, JSON.stringify(text)]);
  }
  const [ms, serial] = (commit.cursor || '0-0').split('-');
  return [
    ['HSET', keys.of('meta'), 'cursor', commit.cursor],
    ['XTRIM', keys.of('journal'), 'MINID', `${ms}-${Number(serial) + 1}`],
    ...removals.commands(),
    ...writes.commands(),
    ...ordered,
  ];
}
