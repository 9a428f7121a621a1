import { hostname } from 'node:os';
import { delimiter } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { NAME_PATTERN, NAME_RULE } from '../../protocol/basics.ts';
import { DEFAULT_MAX_AGENTS } from '../../protocol/launches.ts';
import { aboveZero, choice } from './common.ts';

export interface PartFlags {
  readonly prefix?: string;
  readonly logLevel: string;
}

export interface StoreFlags extends PartFlags {
  readonly redis?: string;
}

export interface BridgeFlags extends PartFlags, MultiplexerFlags {
  readonly name: string;
  readonly maxAgents: number;
  readonly startIn?: string;
}

export interface MultiplexerFlags {
  readonly tmuxSocket?: string[];
  readonly herdrSocket?: string;
  readonly herdrSession?: string;
}

function name(text: string): string {
  if (NAME_PATTERN.test(text)) return text;
  throw new InvalidArgumentError(`A name is ${NAME_RULE}.`);
}

function sockets(paths: string, earlier: string[] = []): string[] {
  return [...earlier, ...paths.split(delimiter).filter(Boolean)];
}

/** Gives every flag its variable: `--tmux-socket` is `JOBWIRE_TMUX_SOCKET`. */
class PartCommand extends Command {
  override addOption(option: Option): this {
    const variable = `JOBWIRE_${option.name().replaceAll('-', '_').toUpperCase()}`;
    // Commander takes any value of a switch's variable for "on".
    const off = option.required ? /^$/ : /^(0|false|no|)$/i;
    if (off.test(process.env[variable] ?? '')) delete process.env[variable];
    return super.addOption(option.env(variable));
  }
}

export function partCommand(program: Command, part: string, summary: string): Command {
  const levels = ['debug', 'info', 'warn', 'error', 'silent'];
  const command = new PartCommand(part).copyInheritedSettings(program);
  program.addCommand(command);
  return command
    .description(summary)
    .option('--prefix <prefix>', 'the first level of every topic (default: jobwire)')
    .addOption(choice('--log-level <level>', 'for the JSON log on stderr', levels).default('info'));
}

export function addStoreFlags(command: Command): Command {
  return command.option(
    '--redis <url>',
    'keep jobs in Redis, not in SQLite under JOBWIRE_HOME; pass a URL with a password in the variable',
  );
}

export function addBridgeFlags(command: Command): Command {
  const host =
    hostname()
      .replace(/[^\w.-]/g, '-')
      .replace(/^[\W_]+/, '')
      .slice(0, 64) || 'host';
  const bridgeName = new Option('--name <name>', "the bridge's name");
  return addMultiplexerFlags(
    command
      .addOption(bridgeName.argParser(name).default(host, "this host's"))
      .option(
        '--max-agents <number>',
        'how many agents it runs at once; further jobs wait',
        aboveZero,
        DEFAULT_MAX_AGENTS,
      )
      .addOption(
        choice(
          '--start-in <multiplexer>',
          'where it opens panes (default: herdr if that runs, else tmux)',
          ['tmux', 'herdr'],
        ),
      ),
  );
}

export function addMultiplexerFlags(command: Command): Command {
  return command
    .option('--herdr-socket <path>', "herdr's API socket (default: where herdr itself looks)")
    .option('--herdr-session <name>', 'a named herdr session')
    .option(
      '--tmux-socket <path>',
      "a tmux server to watch (repeatable; default: tmux's own)",
      sockets,
    );
}

export function addBrokerAddressFlag(command: Command): Command {
  return command.option('--broker <url>', '(default: JOBWIRE_URL, or mqtt://127.0.0.1:1883)');
}
