import { randomBytes, randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import type { JobwireError } from '../protocol/errors.ts';
import type { JournalEntry } from '../protocol/journal.ts';
import type { HistoryEntry } from '../protocol/state.ts';
import { withAdvice } from './advice.ts';
import { readEntries } from './history-chunks.ts';
import {
  commandsOf,
  EVEN_IF_FULL,
  getOrSetMeta,
  type RedisCommand,
  type RedisKeys,
  runUnderEpoch,
} from './redis-commit.ts';
import { checkDurability, connectRedis, describeRedis } from './redis-connection.ts';
import { type Commit, type Cursor, type JournalBatch, type Store, staleEpoch } from './store.ts';
import { upgradeRedis } from './upgrades/redis.ts';
import { STEPS } from './upgrades/steps.ts';
import type { Step } from './upgrades/upgrade.ts';

/** How long a frozen writer keeps its place. */
const LEASE_MS = 3000;
const READ_CHUNK = 1000;

// The lease names a channel that its holder listens on. A killed holder's connection closes,
// so its successor need not sit out the lease.
const ACQUIRE_SCRIPT = `
  local holder = redis.call('GET', KEYS[2])
  if holder and holder ~= ARGV[1] and redis.call('PUBSUB', 'NUMSUB', holder)[2] > 0 then
    return false
  end
  ${EVEN_IF_FULL}
  redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])
  redis.call('HSET', KEYS[1], 'holder', ARGV[1])
  redis.call('HSETNX', KEYS[1], 'format', ARGV[3])
  return {redis.call('HINCRBY', KEYS[1], 'epoch', 1), redis.call('HGET', KEYS[1], 'cursor') or ''}`;

/** Runs one command on the second key, unless another process has become the writer since. */
const HOLDER_SCRIPT = `
  if redis.call('HGET', KEYS[1], 'holder') ~= ARGV[1] then return 0 end
  if ARGV[2] ~= 'XADD' then ${EVEN_IF_FULL} end
  redis.call(ARGV[2], KEYS[2], unpack(ARGV, 3))
  return 1`;

type About = Pick<Store, 'description' | 'warnings'>;
type StreamItem = [id: string, fields: string[]];

function jsonOf<Value>([, fields]: StreamItem): Value {
  return JSON.parse(fields[1] ?? 'null');
}

class RedisStore implements Store {
  readonly description: string;
  readonly warnings: readonly JobwireError[];
  private readonly holder: string;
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
    this.listener.on('message', () => this.notify());
  }

  async append(entries: readonly JournalEntry[]): Promise<void> {
    const journal = this.keys.of('journal');
    const added = this.redis.xadd(journal, '*', 'json', JSON.stringify(entries));
    // Redis takes one connection's commands in order, so the read need not wait for the answer.
    if (this.listeners.length > 0) this.notify();
    else this.redis.publish(journal, '').catch(() => undefined);
    await added;
  }

  async read(after: Cursor, maxBatches: number): Promise<JournalBatch[]> {
    const items = await this.range('journal', after || '0-0', maxBatches);
    return items.map((item) => ({ cursor: item[0], entries: jsonOf(item) }));
  }

  onAppend(listener: () => void): void {
    this.listeners.push(listener);
  }

  async acquire(): Promise<{ epoch: number; cursor: Cursor } | undefined> {
    await this.listener.subscribe(this.holder, this.keys.of('journal'));
    const keys = [this.keys.of('meta'), this.keys.of('lease')];
    const args = [this.holder, LEASE_MS, this.keys.format];
    const answer = await this.redis.eval(ACQUIRE_SCRIPT, 2, ...keys, ...args);
    const taken = answer as [number, Cursor] | null;
    return taken ? { epoch: taken[0], cursor: taken[1] } : undefined;
  }

  renew(epoch: number): Promise<void> {
    return this.asWriter(epoch, [['SET', this.keys.of('lease'), this.holder, 'PX', LEASE_MS]]);
  }

  holdLease(): Promise<boolean> {
    return this.asHolder('SET', 'lease', this.holder, 'PX', LEASE_MS);
  }

  async appendAsWriter(entries: readonly JournalEntry[]): Promise<void> {
    const done = await this.asHolder('XADD', 'journal', '*', 'json', JSON.stringify(entries));
    if (!done) throw staleEpoch(this.description);
    this.notify();
  }

  identity(): Promise<string> {
    return getOrSetMeta(this.redis, this.keys, 'identity', randomBytes(12).toString('hex'));
  }

  async commit(commit: Commit): Promise<void> {
    const keys = commit.purgedJobs.map((id) => this.keys.ofJob('revisions', id));
    const purgedSeqs = await Promise.all(keys.map((key) => this.redis.zrange(key, '0', '-1')));
    const commands = commandsOf(commit, this.keys, purgedSeqs.flat());
    await this.asWriter(commit.epoch, commands, commit.admits);
  }

  async live<Value>(kind: string): Promise<Value[]> {
    return this.existing(kind, await this.redis.smembers(this.keys.ofKind('live', kind)));
  }

  async get<Value>(kind: string, ids: readonly string[]): Promise<(Value | undefined)[]> {
    const key = this.keys.ofKind('records', kind);
    const values: (Value | undefined)[] = [];
    for (let at = 0; at < ids.length; at += READ_CHUNK) {
      const texts = await this.redis.hmget(key, ...ids.slice(at, at + READ_CHUNK));
      values.push(...texts.map((text) => (text === null ? undefined : JSON.parse(text))));
    }
    return values;
  }

  async scan<Value>(
    kind: string,
    tag: string | null,
    after: number,
    limit: number,
  ): Promise<Value[]> {
    return this.existing(kind, await this.above(this.keys.ranks(kind, tag), after, limit));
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
      return items.flat().map((item) => jsonOf(item));
    });
  }

  async history(afterSeq: number, limit: number): Promise<HistoryEntry[]> {
    return readEntries({ by: 'seq', after: afterSeq, limit }, async (after, count) =>
      (await this.range('history', `${after}-0`, count)).map((item) => jsonOf(item)),
    );
  }

  async blob(jobId: string, name: string): Promise<string | undefined> {
    const text = await this.redis.hget(this.keys.ofJob('blobs', jobId), name);
    return text === null ? undefined : JSON.parse(text);
  }

  async close(): Promise<void> {
    // Awaited, so that a successor finds the lease's channel empty at once.
    await this.listener.unsubscribe().catch(() => undefined);
    this.listener.disconnect();
    this.redis.disconnect();
  }

  private notify(): void {
    for (const listener of this.listeners) listener();
  }

  private async asHolder(
    command: string,
    key: 'lease' | 'journal',
    ...rest: RedisCommand
  ): Promise<boolean> {
    const keys = [this.keys.of('meta'), this.keys.of(key)];
    const args = [this.holder, command, ...rest];
    return (await this.redis.eval(HOLDER_SCRIPT, 2, ...keys, ...args)) === 1;
  }

  private async asWriter(
    epoch: number,
    commands: RedisCommand[],
    unlessFull?: boolean,
  ): Promise<void> {
    const done = await runUnderEpoch(this.redis, this.keys, epoch, commands, { unlessFull });
    if (!done) throw staleEpoch(this.description);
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

  private async existing<Value>(kind: string, ids: readonly string[]): Promise<Value[]> {
    return (await this.get<Value>(kind, ids)).filter((value) => value !== undefined);
  }
}

/** Needs Redis 6.2 or later. Every key starts with `namespace`. Upgrades an older format. */
export async function openRedisStore(
  url: string,
  namespace: string,
  steps: readonly Step[] = STEPS,
): Promise<Store> {
  const description = describeRedis(url);
  const redis = await connectRedis(url);
  try {
    const warnings = await checkDurability(redis, description);
    const keys = await upgradeRedis(redis, namespace, { description, steps });
    return new RedisStore(redis, await connectRedis(url), keys, { description, warnings });
  } catch (error) {
    redis.disconnect();
    throw withAdvice(error);
  }
}
