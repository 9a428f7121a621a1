import type { Redis } from 'ioredis';
import { JobwireError } from '../protocol/errors.ts';
import { NO_CLUSTER, NO_REPLICA } from './advice.ts';
import type { RedisTarget } from './redis-address.ts';

/** Refuses a Redis that cannot serve or may drop jobs by itself, and warns of one that may lose some. */
export async function checkRedis(
  redis: Redis,
  { description, replicas }: RedisTarget,
): Promise<JobwireError[]> {
  const unsafe = (problem: string, nextStep: string): JobwireError =>
    new JobwireError('STORE_UNSAFE', `${description} ${problem}`, { nextStep });
  const unusable = (nextStep: string): JobwireError =>
    new JobwireError('STORE_UNREACHABLE', `Cannot use ${description}.`, { nextStep });
  // Hosted Redis often turns CONFIG off, and may hide parts of INFO.
  const info = await redis.info().catch(() => '');
  const [, sync] = (await redis.config('GET', 'appendfsync').catch(() => [])) as string[];
  const field = (name: string): string | undefined => info.match(`\n${name}:(\\S+)`)?.[1];
  const [policy, aof] = [field('maxmemory_policy'), field('aof_enabled')];

  if (field('cluster_enabled') === '1') throw unusable(NO_CLUSTER);
  if (field('role') === 'slave') throw unusable(NO_REPLICA);
  if (field('sentinel_masters'))
    throw unusable('That is a Sentinel. Give it as redis+sentinel://HOST:PORT/MASTER.');
  // A `volatile` policy evicts only keys with an expiry, and nothing of a job has one.
  if (policy && !/^(noeviction|volatile-)/.test(policy)) {
    const nextStep = `Run "redis-cli CONFIG SET maxmemory-policy noeviction" and put the same in redis.conf, or choose a volatile policy.`;
    throw unsafe(`has maxmemory-policy ${policy}, so it may evict jobs and results.`, nextStep);
  }

  const warnings: JobwireError[] = [];
  const unknown = [
    !policy && 'maxmemory-policy is noeviction or volatile',
    !aof && 'appendonly is yes',
    !sync && aof !== '0' && 'appendfsync is always',
  ].filter(Boolean);
  if (unknown.length > 0) {
    const problem = `hides its settings, so jobwire could not verify that ${unknown.join(', and that ')}.`;
    warnings.push(unsafe(problem, 'Check that with whoever runs it.'));
  }
  if (aof === '0') {
    const loss =
      'if Redis restarts, every job and acknowledged report since its last snapshot is lost';
    warnings.push(unsafe(`has no AOF: ${loss}.`, 'Set "appendonly yes".'));
  } else if (sync && sync !== 'always') {
    // P1: Redis then answers a write that it has put off, or that its disk goes on to refuse.
    const loss = 'if Redis or its host crashes, the last acknowledged reports may be lost';
    warnings.push(unsafe(`has appendfsync ${sync}: ${loss}.`, 'Set "appendfsync always".'));
  }
  if (replicas === 0 && Number(field('connected_slaves')) > 0) {
    const loss = 'a failover may lose the last acknowledged reports';
    warnings.push(
      unsafe(`has replicas that no write waits for: ${loss}.`, 'Add "?replicas=1" to --redis.'),
    );
  }
  if (Number(field('used_memory')) >= (Number(field('maxmemory')) || Infinity)) {
    const nextStep = 'Raise its maxmemory, or run the registry with a shorter --keep.';
    warnings.push(unsafe('is full, so it takes no reports.', nextStep));
  }
  return warnings;
}
