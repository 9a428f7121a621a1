import { type Command, InvalidArgumentError, Option } from 'commander';
import { badUsage } from '../../protocol/errors.ts';

export interface ClientFlags {
  readonly url?: string;
  readonly prefix?: string;
  readonly json?: boolean;
}

/** A command that talks to a mesh. */
export function clientCommand(parent: Command, usage: string, summary: string): Command {
  return parent
    .command(usage)
    .description(summary)
    .optionsGroup('Common options:')
    .option('--url <url>', 'the mesh (default: JOBWIRE_URL, or mqtt://127.0.0.1:1883)')
    .option('--prefix <prefix>', 'its topic prefix (default: JOBWIRE_PREFIX, or jobwire)')
    .option('--json', 'print results and failures as JSON')
    .optionsGroup('Options:');
}

export const KEY_FLAG = ['--key <key>', 'the same key does it once, however often run'] as const;

export function choice(flags: string, help: string, values: readonly string[]): Option {
  return new Option(flags, help).choices(values);
}

export function agentFlag(): Option {
  return new Option('--as <name>', "the agent's name").env('JOBWIRE_AGENT');
}

export function ownJobFlag(help: string): Option {
  return new Option('--job <id>', help).env('JOBWIRE_JOB').makeOptionMandatory();
}

export function jsonValue(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new InvalidArgumentError(
      `Give JSON, such as '{"files":3}'. Plain text goes in --detail.`,
    );
  }
}

/** A command that jobwire runs or starts is told its attempt. That holds for its own job only. */
export function attemptOf({ job, attempt }: { job: string; attempt?: number }): number | undefined {
  const { JOBWIRE_JOB, JOBWIRE_ATTEMPT } = process.env;
  return attempt ?? (job === JOBWIRE_JOB ? Number(JOBWIRE_ATTEMPT) || undefined : undefined);
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

export function aboveZero(text: string): number {
  if (/^0*[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1.');
}

/** For a command that acts on one job, or with `--group` on many. */
export function checkOneOrGroup(
  one: string | undefined,
  group: string | undefined,
  what: string,
): void {
  if ((one === undefined) === (group === undefined))
    throw badUsage(`Name either ${what} or a --group. See --help.`);
}

export function dollars(text: string): number {
  if (/^\$?\d*\.?\d+$/.test(text)) return Number(text.replace('$', ''));
  throw new InvalidArgumentError('Give an amount in US dollars, such as 2.50.');
}
