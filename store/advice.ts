import { JobwireError, messageOf } from '../protocol/errors.ts';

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
  [
    /Stream isn't writeable|Connection is closed|Command timed out|max retries per request/,
    'Redis does not answer. Check that it runs: it may exit when its disk is full.',
  ],
];

/** A store's failure with a next step, if it is one that a person can fix. Else the same error. */
export function withAdvice(error: unknown): unknown {
  if (error instanceof JobwireError) return error;
  const advice = ADVICE.find(([words]) => words.test(messageOf(error)))?.[1];
  if (!advice) return error;
  return new JobwireError('STORE_UNREACHABLE', `${advice} (${messageOf(error)})`, { cause: error });
}
