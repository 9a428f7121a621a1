import { randomBytes, randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import type { JobwireError } from '../protocol/errors.ts';
import type { JournalEntry } from '../protocol/journal.ts';
import type { HistoryEntry } from '../protocol/state.ts';
import { withAdvice } from './advice.ts';
import { DamagedRecords, parseBatch, parseBlob, parseRows } from './damage.ts';
import { type Chunk, ChunkReader, readEntries } from './history-chunks.ts';
import { type RedisAddress, type RedisTarget, targetOf } from './redis-address.ts';
import { checkRedis } from './redis-checks.ts';
import {
  commandsOf,
  EVEN_IF_FULL,
  getOrSetMeta,
  type RedisKeys,
  runUnderEpoch,
} from './redis-commit.ts';
import { connectRedis } from './redis-connection.ts';
import {
  type Commit,
  type Cursor,
  type IsSound,
  type JournalBatch,
  type Store,
  staleEpoch,
} from './store.ts';
import { upgradeRedis } from './upgrades/redis.ts';
import { STEPS } from './upgrades/steps.ts';
import type { Step } from './upgrades/upgrade.ts';

/** How long a frozen writer keeps its place. */
const LEASE_MS = 3000;
const REPLICATION_MS = 1000;
const READ_CHUNK = 1000;

/** Lua. The lease's end is a field and no expiry, because a `volatile` policy may evict what has one. */
const WITH_LEASE = `
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local holder, ends = unpack(redis.call('HMGET', KEYS[1], 'holder', 'lease'))
  local function renew()
    ${EVEN_IF_FULL}
    redis.call('HSET', KEYS[1], 'holder', ARGV[1], 'lease', string.format('%d', now + ${LEASE_MS}))
  end`;

// A holder listens on the channel of its name. A killed holder's connection closes, so its
// successor need not sit out the lease.
const ACQUIRE_SCRIPT = `${WITH_LEASE}
  if (redis.call('HGET', KEYS[1], 'format') or ARGV[2]) ~= ARGV[2] then
    return redis.error_reply('WRONGTYPE the store has another format')
  end
  local isTaken = holder and holder ~= ARGV[1] and tonumber(ends or 0) > now
  if isTaken and redis.call('PUBSUB', 'NUMSUB', holder)[2] > 0 then return false end
  renew()
  redis.call('HSETNX', KEYS[1], 'format', ARGV[2])
  return {redis.call('HINCRBY', KEYS[1], 'epoch', 1), redis.call('HGET', KEYS[1], 'cursor') or ''}`;

/** With a second argument, also the epoch must be that. */
const HOLD_SCRIPT = `${WITH_LEASE}
  if holder ~= ARGV[1] or (ARGV[2] and redis.call('HGET', KEYS[1], 'epoch') ~= ARGV[2]) then return 0 end
  renew()
  return 1`;

const APPEND_SCRIPT = `
  if redis.call('HGET', KEYS[1], 'holder') ~= ARGV[1] then return 0 end
  redis.call('XADD', KEYS[2], '*', 'json', ARGV[2])
  return 1`;

type About = Pick<Store, 'warnings'> & Pick<RedisTarget, 'description' | 'replicas'>;
type StreamItem = [id: string, fields: string[]];

class RedisStore implements Store {
  readonly description: string;
  readonly warnings: readonly JobwireError[];
  private readonly holder: string;
  private readonly replicas: number;
  private readonly chunkReader = new ChunkReader(this);
  /** The connection has been up since `acquire`. Another may lead to a replica that lacks the last writes. */
  private isUnbroken = false;
  private readonly listeners: (() => void)[] = [];

  constructor(
    private readonly redis: Redis,
    private readonly listener: Redis,
    private readonly keys: RedisKeys,
    about: About,
  ) {
    this.description = about.description;
    this.warnings = about.warnings;
    this.holder = `${keys.of('writers')}:${randomUUID()}`;
    this.replicas = about.replicas;
    this.listener.on('message', () => this.notify());
    this.redis.on('close', () => {
      this.isUnbroken = false;
    });
    // The listener sends nothing, so it would never notice a failover or a dead socket by itself.
    this.redis.on(
      'ready',
      () => this.listener.status === 'ready' && this.listener.disconnect(true),
    );
  }

  async append(entries: readonly JournalEntry[]): Promise<void> {
    const journal = this.keys.of('journal');
    const added = this.replicated(this.redis.xadd(journal, '*', 'json', JSON.stringify(entries)));
    // Redis takes one connection's commands in order, so the read need not wait for the answer.
    if (this.listeners.length > 0) this.notify();
    else this.redis.publish(journal, '').catch(() => undefined);
    await added;
  }

  async read(after: Cursor, maxBatches: number): Promise<JournalBatch[]> {
    const items = await this.range('journal', after || '0-0', maxBatches);
    return items.map(([cursor, [, json = '']]) => ({ cursor, entries: parseBatch(cursor, json) }));
  }

  onAppend(listener: () => void): void {
    this.listeners.push(listener);
  }

  async acquire(): Promise<{ epoch: number; cursor: Cursor } | undefined> {
    await this.listener.subscribe(this.holder, this.keys.of('journal'));
    const args = [this.keys.of('meta'), this.holder, this.keys.format];
    const answer = await this.replicated(this.redis.eval(ACQUIRE_SCRIPT, 1, ...args));
    const taken = answer as [number, Cursor] | null;
    this.isUnbroken = true;
    return taken ? { epoch: taken[0], cursor: taken[1] } : undefined;
  }

  async renew(epoch: number): Promise<void> {
    if (!(await this.hold(epoch))) throw staleEpoch(this.description);
    this.checkUnbroken();
  }

  holdLease(): Promise<boolean> {
    return this.hold();
  }

  async appendAsWriter(entries: readonly JournalEntry[]): Promise<void> {
    const keys = [this.keys.of('meta'), this.keys.of('journal')];
    const adding = this.redis.eval(APPEND_SCRIPT, 2, ...keys, this.holder, JSON.stringify(entries));
    if (!(await this.replicated(adding))) throw staleEpoch(this.description);
    this.notify();
  }

  identity(): Promise<string> {
    return getOrSetMeta(this.redis, this.keys, 'identity', randomBytes(12).toString('hex'));
  }

  async commit(commit: Commit): Promise<void> {
    const keys = commit.purgedJobs.map((id) => this.keys.ofJob('revisions', id));
    const purgedSeqs = await Promise.all(keys.map((key) => this.redis.zrange(key, '0', '-1')));
    const commands = commandsOf(commit, this.keys, purgedSeqs.flat());
    this.checkUnbroken();
    const options = { unlessFull: commit.admits };
    const running = runUnderEpoch(this.redis, this.keys, commit.epoch, commands, options);
    if (!(await this.replicated(running))) throw staleEpoch(this.description);
  }

  async live<Value>(kind: string, isSound?: IsSound<Value>): Promise<Value[]> {
    return this.existing(kind, isSound, await this.redis.smembers(this.keys.ofKind('live', kind)));
  }

  async get<Value>(
    kind: string,
    ids: readonly string[],
    isSound?: IsSound<Value>,
  ): Promise<(Value | undefined)[]> {
    const key = this.keys.ofKind('records', kind);
    const texts: (string | null)[] = [];
    for (let at = 0; at < ids.length; at += READ_CHUNK) {
      texts.push(...(await this.redis.hmget(key, ...ids.slice(at, at + READ_CHUNK))));
    }
    const rows = texts.flatMap((json, at) =>
      json === null ? [] : { kind, id: ids[at] ?? '', json },
    );
    const { values, damaged } = parseRows(rows, isSound);
    if (damaged.length > 0) {
      const ranks = await this.redis.zmscore(
        this.keys.ranks(kind, null),
        damaged.map(({ id }) => id),
      );
      const ranked = damaged.map((row, at) => ({ ...row, rank: Number(ranks[at]) }));
      throw new DamagedRecords(this.description, ranked, values);
    }
    let next = 0;
    return texts.map((json) => (json === null ? undefined : values[next++]));
  }

  async scan<Value>(
    kind: string,
    tag: string | null,
    after: number,
    limit: number,
    isSound?: IsSound<Value>,
  ): Promise<Value[]> {
    return this.existing(kind, isSound, await this.above(this.keys.ranks(kind, tag), after, limit));
  }

  endedBefore(kind: string, wallMs: number, limit: number): Promise<string[]> {
    const key = this.keys.ofKind('ended', kind);
    return this.redis.zrangebyscore(key, '-inf', `(${wallMs}`, 'LIMIT', 0, limit);
  }

  async jobHistory(jobId: string, afterRevision: number, limit: number): Promise<HistoryEntry[]> {
    const history = this.keys.of('history');
    return readEntries({ by: 'revision', after: afterRevision, limit }, async (after, count) => {
      const seqs = await this.above(this.keys.ofJob('revisions', jobId), after, count);
      const items = await Promise.all(seqs.map((seq) => this.redis.xrange(history, seq, seq)));
      return items.flat().map((item) => this.chunkIn(item, jobId));
    });
  }

  async history(afterSeq: number, limit: number): Promise<HistoryEntry[]> {
    return readEntries({ by: 'seq', after: afterSeq, limit }, async (after, count) =>
      (await this.range('history', `${after}-0`, count)).map((item) => this.chunkIn(item)),
    );
  }

  async blob(jobId: string, name: string): Promise<string | undefined> {
    const text = await this.redis.hget(this.keys.ofJob('blobs', jobId), name);
    return text === null ? undefined : parseBlob(this.description, jobId, name, text);
  }

  async close(): Promise<void> {
    // Awaited, so that a successor finds the lease's channel empty at once.
    await this.listener.unsubscribe().catch(() => undefined);
    this.listener.disconnect();
    this.redis.disconnect();
  }

  private chunkIn([id, [, json = '']]: StreamItem, jobId?: string): Chunk {
    return this.chunkReader.read(id.replace('-0', ''), json, jobId);
  }

  private notify(): void {
    for (const listener of this.listeners) listener();
  }

  private async hold(...epoch: number[]): Promise<boolean> {
    return (
      (await this.redis.eval(HOLD_SCRIPT, 1, this.keys.of('meta'), this.holder, ...epoch)) === 1
    );
  }

  private checkUnbroken(): void {
    if (!this.isUnbroken) throw new Error('Connection is closed: the records must be read again.');
  }

  /** P1 under replication. It must be called right after the write is sent, which WAIT then follows. */
  private async replicated<Result>(write: Promise<Result>): Promise<Result> {
    if (this.replicas === 0) return write;
    const [result, count] = await Promise.all([
      write,
      this.redis.wait(this.replicas, REPLICATION_MS),
    ]);
    if (count >= this.replicas) return result;
    throw new Error(`NOREPLICAS ${count} of ${this.replicas} replicas have the write`);
  }

  private range(
    stream: 'journal' | 'history',
    after: string,
    limit: number,
  ): Promise<StreamItem[]> {
    return this.redis.xrange(this.keys.of(stream), `(${after}`, '+', 'COUNT', limit);
  }

  private above(key: string, score: number, limit: number): Promise<string[]> {
    return this.redis.zrangebyscore(key, `(${score}`, '+inf', 'LIMIT', 0, limit);
  }

  private async existing<Value>(
    kind: string,
    isSound: IsSound<Value> | undefined,
    ids: readonly string[],
  ): Promise<Value[]> {
    return (await this.get(kind, ids, isSound)).filter((value) => value !== undefined);
  }
}

/** Needs Redis 6.2 or later. Every key starts with `namespace`. Upgrades an older format. */
export async function openRedisStore(
  address: RedisAddress,
  namespace: string,
  steps: readonly Step[] = STEPS,
): Promise<Store> {
  const target = targetOf(address);
  const redis = await connectRedis(target);
  try {
    const warnings = await checkRedis(redis, target);
    const keys = await upgradeRedis(redis, namespace, { description: target.description, steps });
    return new RedisStore(redis, await connectRedis(target), keys, { ...target, warnings });
  } catch (error) {
    redis.disconnect();
    throw withAdvice(error);
  }
}
