// Redis has no transaction that is large enough. So the new records are written beside the old
// ones, under the new format's names, and one last script switches over. Until then the old store
// is whole. Processes that open it at once all write the same values, and the first to end switches.
import type { Redis } from 'ioredis';
import { CREDENTIAL } from '../../protocol/credentials.ts';
import { getOrSetMeta, type RedisCommand, RedisKeys, runUnderEpoch } from '../redis-commit.ts';
import { fieldsOf, hasListener, suffixesOf } from '../redis-connection.ts';
import { JOB } from '../store.ts';
import { formatAfter, needsUpgrade, olderIsRunning, type Upgrade, upgradeJson } from './upgrade.ts';

/** One try at an upgrade. It writes nothing more once another process has changed the epoch. */
class RedisUpgrade {
  private readonly old: RedisKeys;
  private readonly new: RedisKeys;

  constructor(
    private readonly redis: Redis,
    namespace: string,
    private readonly upgrade: Upgrade,
    private epoch: number,
  ) {
    this.old = new RedisKeys(namespace, upgrade.from);
    this.new = new RedisKeys(namespace, formatAfter(upgrade.steps));
  }

  /** `holder` is who took the epoch: a registry, or an upgrade that is running or was killed. */
  async run(holder: string | null): Promise<void> {
    const name = `upgrade to ${this.new.format}`;
    if (holder !== name) {
      // A registry may have run since an earlier try, so the copies of that one are out of date.
      const stale = await this.dropCopies();
      if (await hasListener(this.redis, holder)) {
        if (await this.write(stale)) throw olderIsRunning(this.upgrade);
        return;
      }
      if (!(await this.write([...stale, this.nextEpoch(name)]))) return;
      this.epoch++;
    }
    try {
      await this.copyAndSwitch();
    } catch (error) {
      // If the epoch has changed, that is the cause, and the caller looks again.
      if (await this.write([...(await this.dropCopies()), this.nextEpoch('')])) throw error;
    }
  }

  private async copyAndSwitch(): Promise<void> {
    const kinds = await suffixesOf(this.redis, this.old.ofKind('records', ''));
    for (const kind of kinds) {
      const key = this.new.ofKind('records', kind);
      for await (const page of fieldsOf(this.redis, this.old.ofKind('records', kind))) {
        const copies = page.map(([id, json]) => {
          return ['HSET', key, id, upgradeJson(this.upgrade, { kind, id }, json)];
        });
        if (!(await this.write(copies, { unlessFull: true }))) return;
      }
    }
    // An older broker or standby cannot be seen from here, and checks the format only when it
    // starts. So the keys that it uses become sets, on which each of its commands fails.
    const fenced = [
      ...[...kinds, JOB, CREDENTIAL].map((kind) => this.old.ofKind('records', kind)),
      this.old.of('journal'),
      this.old.of('lease'),
    ];
    await this.write([
      ['COPY', this.old.of('journal'), this.new.of('journal'), 'REPLACE'],
      ['UNLINK', ...fenced],
      ...fenced.map((key) => ['SADD', key, 'upgraded']),
      [...this.nextEpoch(''), 'format', this.new.format],
    ]);
  }

  private async dropCopies(): Promise<RedisCommand[]> {
    const kinds = await suffixesOf(this.redis, this.new.ofKind('records', ''));
    return kinds.map((kind) => ['DEL', this.new.ofKind('records', kind)]);
  }

  private nextEpoch(holder: string): RedisCommand {
    return ['HSET', this.old.of('meta'), 'epoch', this.epoch + 1, 'holder', holder];
  }

  private write(commands: RedisCommand[], options?: { unlessFull: boolean }): Promise<boolean> {
    return runUnderEpoch(this.redis, this.old, this.epoch, commands, options);
  }
}

/** Brings the store to the newest format, or makes an empty one of that format. */
export async function upgradeRedis(
  redis: Redis,
  namespace: string,
  { description, steps }: Omit<Upgrade, 'from'>,
): Promise<RedisKeys> {
  const keys = new RedisKeys(namespace, formatAfter(steps));
  await getOrSetMeta(redis, keys, 'format', keys.format);
  for (;;) {
    const [format, epoch, holder] = await redis.hmget(keys.of('meta'), 'format', 'epoch', 'holder');
    const upgrade = { description, steps, from: Number(format) };
    if (!needsUpgrade(upgrade)) return keys;
    await new RedisUpgrade(redis, namespace, upgrade, Number(epoch)).run(holder ?? null);
  }
}
