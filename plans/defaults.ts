import { z } from 'zod';
import { DURATION_RULE, millisecondsOf } from '../client/durations.ts';
import type { GroupOptions } from '../client/groups.ts';
import type { SubmitOptions } from '../client/submit.ts';
import { DEFAULT_LIMITS } from '../protocol/limits.ts';
import { TIME_RULE, timeOf } from './times.ts';

/** What `[defaults]` may hold, under the names that the library and the parsed flags have. */
export interface Defaults
  extends Omit<SubmitOptions, 'prompt' | 'start' | 'id' | 'key' | 'signal'>,
    Omit<GroupOptions, 'signal'> {
  readonly start?: readonly string[];
  readonly detach?: boolean;
  readonly preflight?: boolean;
  readonly final?: boolean;
  readonly until?: 'blocked';
  readonly maxWait?: number;
  readonly validate?: string;
}

function parsed<Value>(rule: string, parse: (text: string) => Value | undefined): z.ZodType<Value> {
  return z.unknown().transform((given, context) => {
    const plain = given instanceof Date ? given.toISOString() : given;
    const value = typeof plain === 'object' ? undefined : parse(String(plain));
    if (value === undefined)
      context.addIssue({ code: 'custom', message: `must be ${rule}, in quotes` });
    return value as Value;
  });
}

const text = z.string('must be text in quotes').min(1, 'must not be empty');
const yesOrNo = z.boolean('must be true or false');
const count = (least: number): z.ZodType<number> =>
  z.int('must be a whole number').min(least, `must be at least ${least}`);
const duration = parsed(DURATION_RULE, millisecondsOf);
const texts = z.union(
  [text.transform((one) => [one]), z.array(text)],
  'must be text in quotes, or a list of such',
);
const oneOf = (...values: [string, ...string[]]): z.ZodType =>
  z.enum(values, `must be one of ${values.join(', ')}`);

const LIMITS = Object.keys(DEFAULT_LIMITS).flatMap(
  (limit) => /^(.*)_ms$/.exec(limit)?.[1]?.replaceAll('_', '-') ?? [],
);

/** Each flag with its type, and with the ending that the name of its option has. */
const FLAGS: Record<string, readonly [z.ZodType, string?]> = {
  start: [
    texts.transform((names) => names.flatMap((one) => one.split(',').map((name) => name.trim()))),
  ],
  ...Object.fromEntries(
    ['headless', 'worktree', 'nudge', 'detach', 'final', 'preflight'].map((flag) => [
      flag,
      [yesOrNo],
    ]),
  ),
  ...Object.fromEntries(
    ['setup', 'check', 'land', 'base', 'bridge', 'group', 'title', 'workdir', 'validate'].map(
      (flag) => [flag, [text]],
    ),
  ),
  ...Object.fromEntries(
    [...LIMITS, 'check-timeout', 'limit-wait'].map((flag) => [flag, [duration, 'Ms']]),
  ),
  protect: [texts],
  reserve: [texts],
  parallel: [count(1)],
  checks: [count(1)],
  fixes: [count(0)],
  restarts: [count(0)],
  budget: [z.number('must be an amount in US dollars').positive('must be above zero'), 'Usd'],
  'stop-at': [parsed(TIME_RULE, (given) => timeOf(given))],
  'max-wait': [duration],
  'on-stall': [oneOf('alert', 'fail')],
  'complete-on': [oneOf('report', 'turn-end')],
  until: [oneOf('blocked')],
};

export const DEFAULT_FLAGS: readonly string[] = Object.keys(FLAGS);

/** TOML's own habit is `check_timeout`, so that is taken too. */
export const defaultsSchema: z.ZodType<Defaults> = z
  .strictObject(
    Object.fromEntries(
      Object.entries(FLAGS).flatMap(([flag, [schema]]) =>
        [flag, flag.replaceAll('-', '_')].map((key) => [key, schema.optional()]),
      ),
    ),
    {
      error: ({ code }) =>
        code === 'unrecognized_keys'
          ? `is no flag that can have a default. There are: ${DEFAULT_FLAGS.join(', ')}`
          : 'must be a table',
    },
  )
  .transform((table) =>
    Object.fromEntries(
      Object.entries(table).map(([key, value]) => {
        const flag = key.replaceAll('_', '-');
        return [
          flag.replace(/-(.)/g, (_, first: string) => first.toUpperCase()) +
            (FLAGS[flag]?.[1] ?? ''),
          value,
        ];
      }),
    ),
  );

/** As the flags give them: `--no-check` and `--no-land` set a default aside. */
export type Given<Options> = Omit<Options, 'check' | 'land'> & {
  readonly check?: string | false;
  readonly land?: string | false;
};

/** What is given wins. A default that only goes with something which this job lacks is left out. */
export function withDefaults<Options extends Defaults>(
  defaults: Defaults,
  given: Given<Options>,
): Options {
  const own = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  const all: Given<Defaults> = { ...defaults, ...own };
  const hasWorktree = !!(all.worktree || all.land);
  const unused = [
    !hasWorktree && ['base', 'setup', 'protect'],
    !all.check && ['checks', 'checkTimeoutMs'],
    !hasWorktree && !all.check && ['fixes'],
    all.headless && ['nudge', 'completeOn'],
  ].flat();
  const kept = Object.entries(all).filter(([name]) => name in own || !unused.includes(name));
  return {
    ...Object.fromEntries(kept),
    check: all.check || undefined,
    land: all.land || undefined,
  } as Options;
}
