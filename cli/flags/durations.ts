import { type Command, InvalidArgumentError, Option } from 'commander';
import { DURATION_RULE, millisecondsOf } from '../../client/durations.ts';
import { formatDuration } from '../../protocol/durations.ts';
import { DEFAULT_LIMITS, type Limits } from '../../protocol/limits.ts';
import { choice } from './common.ts';

export function duration(text: string): number {
  const ms = millisecondsOf(text);
  if (ms) return ms;
  throw new InvalidArgumentError(`Give ${DURATION_RULE}.`);
}

export function durationFlag(name: string, help: string, preset: string): Option {
  return new Option(`${name} <duration>`, help)
    .argParser(duration)
    .default(duration(preset), preset);
}

/** Its value is named as the library names it: `--limit-wait` gives `limitWaitMs`. */
export function millisecondsFlag(name: string, help: string): Option {
  const option = new Option(`${name} <duration>`, help).argParser(duration);
  const attribute = `${option.attributeName()}Ms`;
  option.attributeName = (): string => attribute;
  return option;
}

const DURATIONS: readonly (readonly [Exclude<keyof Limits, 'on_stall'>, string])[] = [
  ['timeout_ms', 'the deadline, which no sign of life extends'],
  ['idle_timeout_ms', 'how long a job may show no sign of life'],
  ['stall_timeout_ms', 'how long a job may make no real progress'],
  ['ready_timeout_ms', 'how long to wait for the agent to be ready'],
  ['delivery_grace_ms', 'how long a typed prompt may go unconfirmed'],
  ['reconcile_window_ms', 'how long a late result can still replace a timeout'],
  ['heartbeat_timeout_ms', 'how long the runner of a headless job may stay away'],
];

export function addLimitFlags(command: Command, heading: string): Command {
  command.optionsGroup(heading);
  for (const [limit, help] of DURATIONS) {
    const flag = `--${limit.slice(0, -'_ms'.length).replaceAll('_', '-')}`;
    command.addOption(millisecondsFlag(flag, `${help} (${formatDuration(DEFAULT_LIMITS[limit])})`));
  }
  const onStall = choice('--on-stall <action>', 'whether a stall ends the job', ['alert', 'fail']);
  return command.addOption(onStall).optionsGroup('Options:');
}
