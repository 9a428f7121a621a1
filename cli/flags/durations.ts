import { type Command, InvalidArgumentError, Option } from 'commander';
import parseDuration from 'parse-duration';
import { formatDuration } from '../../protocol/durations.ts';
import { DEFAULT_LIMITS, type LimitOptions, type Limits } from '../../protocol/limits.ts';

/** In milliseconds. The library would also take "5 bananas", so the form is checked first. */
export function duration(text: string): number {
  const spelled = /^[\d.]+$/.test(text) ? `${text}s` : text;
  const ms = /^((\d*\.)?\d+(ms|s|m|h|d))+$/.test(spelled) ? parseDuration(spelled) : null;
  if (ms && ms <= Number.MAX_SAFE_INTEGER) return ms;
  throw new InvalidArgumentError(
    'Give a duration above zero, such as 500ms, 90s, 5m, 1h30m or 7d.',
  );
}

export interface LimitFlags {
  readonly timeout?: number;
  readonly idleTimeout?: number;
  readonly stallTimeout?: number;
  readonly readyTimeout?: number;
  readonly deliveryGrace?: number;
  readonly reconcileWindow?: number;
  readonly heartbeatTimeout?: number;
  readonly onStall?: Limits['on_stall'];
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
    const flag = `--${limit.slice(0, -'_ms'.length).replaceAll('_', '-')} <duration>`;
    command.option(flag, `${help} (${formatDuration(DEFAULT_LIMITS[limit])})`, duration);
  }
  const onStall = new Option('--on-stall <action>', 'whether a stall ends the job');
  return command.addOption(onStall.choices(['alert', 'fail'])).optionsGroup('Options:');
}

export function limitOptionsOf(flags: LimitFlags): LimitOptions {
  return {
    timeoutMs: flags.timeout,
    idleTimeoutMs: flags.idleTimeout,
    stallTimeoutMs: flags.stallTimeout,
    readyTimeoutMs: flags.readyTimeout,
    deliveryGraceMs: flags.deliveryGrace,
    reconcileWindowMs: flags.reconcileWindow,
    heartbeatTimeoutMs: flags.heartbeatTimeout,
    onStall: flags.onStall,
  };
}
