import { JobwireError, messageOf } from '../protocol/errors.ts';

export const NO_CLUSTER =
  'jobwire cannot run on Redis Cluster, as one commit writes many keys. Use a single Redis, with Sentinel if it needs a standby.';
export const NO_REPLICA =
  'This Redis is a replica, and takes no writes. Give --redis the primary, or its Sentinels as redis+sentinel://HOST:PORT/MASTER.';

const ADVICE: readonly (readonly [RegExp, string])[] = [
  [
    /disk is full|disk I\/O error|ENOSPC|EDQUOT/,
    'The store cannot write, most likely because its disk is full. Free some room where JOBWIRE_HOME is.',
  ],
  [/\bOOM\b/, 'Redis is full. Raise its maxmemory, or run the registry with a shorter --keep.'],
  [
    /WRONGTYPE/,
    'A newer jobwire may have upgraded the store. Start this part again with that one.',
  ],
  [/MISCONF/, 'Redis cannot write to its disk. Free some room there.'],
  [/\bREADONLY\b/, NO_REPLICA],
  [/\b(MOVED|CROSSSLOT|CLUSTERDOWN)\b|in cluster mode/, NO_CLUSTER],
  [
    /NOPERM|no permissions|user executing the script can't/,
    'This Redis user lacks a right. It needs "~PREFIX:* &PREFIX:* +@all -@dangerous +info", where PREFIX is that of --prefix.',
  ],
  [
    /WRONGPASS|NOAUTH/,
    "Redis refuses the login. Correct the user in --redis, the password in JOBWIRE_REDIS_PASSWORD_FILE, or a Sentinel's in JOBWIRE_REDIS_SENTINEL_PASSWORD_FILE.",
  ],
  [/DB index is out of range/, 'Redis has no database of that number. Give --redis a lower one.'],
  [
    /NOREPLICAS/,
    'Too few replicas follow Redis for a write to count. Start them, or ask for fewer with "?replicas=" in --redis.',
  ],
  [
    /certificate|\bCERT_/,
    'Its certificate is not trusted for that name. Name its authority in JOBWIRE_REDIS_CA_FILE, or correct the host in --redis.',
  ],
  [
    /All sentinels are unreachable/,
    "No Sentinel names that master. Check their addresses and the master's name in --redis.",
  ],
];

const SILENT =
  /Stream isn't writeable|Connection is closed|Command timed out|Socket timeout|max retries per request/;

/** The next step, for a failure that a person can fix. */
export function adviceOn(failure: string): string | undefined {
  return ADVICE.find(([words]) => words.test(failure))?.[1];
}

/** A store's failure with a next step, if it has one. Else the same error. */
export function withAdvice(error: unknown): unknown {
  if (error instanceof JobwireError) return error;
  const failure = messageOf(error);
  const advice = SILENT.test(failure)
    ? 'Redis does not answer. Check that it runs: it may exit when its disk is full.'
    : adviceOn(failure);
  if (!advice) return error;
  return new JobwireError('STORE_UNREACHABLE', `${advice} (${failure})`, { cause: error });
}
