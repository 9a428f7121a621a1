import type { AskOptions } from '../client/ask.ts';
import type { EmitOptions } from '../client/reports/emit.ts';
import type { MeshOptions } from '../client/settings.ts';
import type { SubmitOptions } from '../client/submit.ts';
import type { WaitOptions } from '../client/waiting.ts';
import { badUsage } from '../protocol/errors.ts';
import { DEFAULT_LIMITS, type LimitOptions, optionNameOf } from '../protocol/limits.ts';

/** A list that leaves out an option of the type does not compile. */
export function namesOf<Options>(): <const Name extends keyof Options & string>(
  names: readonly Name[] & ([keyof Options] extends [Name] ? unknown : never),
) => readonly Name[] {
  return (names) => names;
}

type Everywhere = MeshOptions & { key?: string };
export type Own<Options> = Omit<Options, keyof Everywhere>;

/** Every call takes these, since programs spread one object of settings into all of them. */
const EVERYWHERE: readonly string[] = namesOf<Everywhere>()([
  'url',
  'prefix',
  'home',
  'token',
  'username',
  'fallbackToken',
  'signal',
  'key',
]);

export const SUBMIT: readonly string[] = [
  ...namesOf<Omit<Own<SubmitOptions>, keyof LimitOptions>>()([
    'prompt',
    'id',
    'agentSession',
    'agent',
    'workdir',
    'title',
    'group',
    'nudge',
    'fresh',
    'role',
    'after',
    'reserve',
    'type',
    'reviewer',
    'reviewerSession',
    'maxRounds',
    'completeOn',
    'start',
    'headless',
    'bridge',
    'limitWaitMs',
    'restarts',
    'worktree',
    'base',
    'setup',
    'check',
    'checkTimeoutMs',
    'checks',
    'fixes',
    'protect',
    'land',
  ]),
  ...Object.keys(DEFAULT_LIMITS).map(optionNameOf),
];
export const WAIT: readonly string[] = namesOf<Own<WaitOptions>>()(['final', 'until', 'onState']);
export const EMIT: readonly string[] = namesOf<Own<EmitOptions>>()([
  'jobId',
  'event',
  'detail',
  'data',
  'result',
  'attempt',
  'reason',
  'usage',
  'ask',
  'hook',
  'workdir',
]);
export const ASK: readonly string[] = namesOf<Own<AskOptions>>()([
  'jobId',
  'detail',
  'expiresMs',
  'attempt',
  'workdir',
  'hook',
  'onAsked',
]);
export const GROUP: readonly string[] = ['parallel', 'budgetUsd', 'stopAt'];

/** A mistyped `check` must not give a job that is unchecked. */
export function refuseUnknown(call: string, options: unknown, names: readonly string[]): void {
  const [unknown] =
    Object.entries(options ?? {}).find(
      ([name, value]) => value !== undefined && !names.includes(name) && !EVERYWHERE.includes(name),
    ) ?? [];
  if (unknown !== undefined)
    throw badUsage(
      `${call} has no option "${unknown}". It takes ${[...names, ...EVERYWHERE].join(', ')}.`,
    );
}
