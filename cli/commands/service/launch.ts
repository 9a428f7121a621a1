import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import type { Command, Option } from 'commander';
import { herdrSocketPath } from '../../../agents-bridge/panes/herdr/socket-path.ts';
import { givenLogin } from '../../../client/logins.ts';
import { addressOf, homeOf, topicsOf } from '../../../client/settings.ts';
import { Destination } from '../../../notify/destination.ts';
import { badUsage } from '../../../protocol/errors.ts';
import { withoutPassword } from '../../../store/redis-address.ts';
import { SELF } from '../../self.ts';

/** How a service starts the mesh or a bridge. A service manager gives it nothing of the user's shell. */
export interface Launch {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** Each is to be kept in a file of its own, and in neither of the above. */
  readonly secrets: readonly Secret[];
}

interface Secret {
  readonly path: string;
  readonly text: string;
}

const PLAIN_VARIABLES = ['LANG', 'LC_ALL', 'TMUX_TMPDIR'];
const PATH_VARIABLES = [
  'JOBWIRE_REDIS_PASSWORD_FILE',
  'JOBWIRE_REDIS_SENTINEL_PASSWORD_FILE',
  'JOBWIRE_REDIS_CA_FILE',
  'JOBWIRE_CA_FILE',
  'JOBWIRE_CERT_FILE',
  'JOBWIRE_KEY_FILE',
  'NODE_EXTRA_CA_CERTS',
];

export function secretPaths(): { redis: string; token: string; notify: string } {
  return {
    redis: join(homeOf({}), 'service-redis-password'),
    token: join(homeOf({}), 'service-token'),
    notify: join(homeOf({}), 'service-notify'),
  };
}

/** The flags as they were typed, checked by the part's own parser, and then those of its variables. */
function settingsOf(part: Command, words: readonly string[]): Map<Option, (string | undefined)[]> {
  const given = new Map<Option, (string | undefined)[]>();
  for (const option of part.options) {
    part.on(`option:${option.name()}`, (value?: string) =>
      given.set(option, [...(given.get(option) ?? []), value ?? undefined]),
    );
  }
  const { operands, unknown } = part.parseOptions([...words]);
  if (operands.length + unknown.length > 0) {
    // Only a flag's name is repeated: a stray value may be a secret.
    const stray = unknown[0]?.split('=')[0] ?? 'a word without a flag';
    throw badUsage(`"jobwire ${part.name()}" does not take ${stray}. See its --help.`);
  }
  for (const option of part.options) {
    const value = process.env[option.envVar ?? ''];
    if (value && !given.has(option))
      part.parseOptions([option.required ? `${option.long}=${value}` : `${option.long}`]);
  }
  return given;
}

function flagsOf(part: Command, words: readonly string[]): Flags {
  const flags: Flags = new Map();
  for (const [option, values] of settingsOf(part, words)) {
    const name = option.name();
    const all = name === 'tmux-socket' ? (part.opts().tmuxSocket as string[]) : values;
    const isPath = /<(file|path|folder)>/.test(option.flags);
    const absolute = all.map((value) => (isPath && value ? resolve(value) : value));
    flags.set(name, absolute);
  }
  topicsOf({ prefix: flags.get('prefix')?.at(-1) });
  if (flags.has('no-bridge')) return flags;
  const surrounding = process.env.TMUX?.replace(/,\d+,-?\d+$/, '');
  if (surrounding && !flags.has('tmux-socket')) flags.set('tmux-socket', [surrounding]);
  if (flags.has('herdr-socket')) return flags;
  const socket = herdrSocketPath(flags.get('herdr-session')?.at(-1), process.env);
  return flags.set('herdr-socket', [resolve(socket)]);
}

/** Without relative folders, and those that npm and npx add for one command. */
function searchPath(): string {
  const folders = (process.env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !folder.includes('/node_modules/'));
  return [...new Set([...folders, dirname(SELF[0]), '/usr/bin', '/bin'])].join(delimiter);
}

type Flags = Map<string, (string | undefined)[]>;

function takeRedisPassword(flags: Flags, env: Record<string, string>): Secret | undefined {
  const redisUrl = flags.get('redis')?.at(-1);
  const redis = redisUrl === undefined ? undefined : withoutPassword(redisUrl);
  if (redis) flags.set('redis', [redis.url]);
  if (!redis?.password) return undefined;
  env.JOBWIRE_REDIS_PASSWORD_FILE = secretPaths().redis;
  return { path: secretPaths().redis, text: redis.password };
}

function takeLogin(flags: Flags, env: Record<string, string>): Secret | undefined {
  const mesh = { url: flags.get('broker')?.at(-1) };
  const address = addressOf(mesh);
  const { username, password } = givenLogin(mesh, address) ?? {};
  flags.set('broker', [address.url]);
  if (username) env.JOBWIRE_USERNAME = username;
  if (!password) return undefined;
  env.JOBWIRE_TOKEN_FILE = secretPaths().token;
  return { path: secretPaths().token, text: password };
}

function takeAddresses(flags: Flags): Secret | undefined {
  const addresses = flags.get('notify')?.flatMap((text) => text?.match(/\S+/g) ?? []);
  if (!addresses) return undefined;
  for (const address of addresses) new Destination(address);
  const path = secretPaths().notify;
  flags.delete('notify');
  flags.set('notify-file', [...(flags.get('notify-file') ?? []), path]);
  return { path, text: addresses.join('\n') };
}

export function launchOf(part: Command, words: readonly string[]): Launch {
  const flags = flagsOf(part, words);
  const env: Record<string, string> = { PATH: searchPath(), JOBWIRE_HOME: homeOf({}) };
  for (const name of [...PLAIN_VARIABLES, ...PATH_VARIABLES]) {
    const value = process.env[name];
    if (value) env[name] = PATH_VARIABLES.includes(name) ? resolve(value) : value;
  }
  const taken =
    part.name() === 'bridge'
      ? [takeLogin(flags, env)]
      : [takeRedisPassword(flags, env), takeAddresses(flags)];
  const args = [...flags].flatMap(([name, values]) =>
    values.map((value) => (value === undefined ? `--${name}` : `--${name}=${value}`)),
  );
  const argv = [...SELF, part.name(), ...args];
  if (/\p{Cc}/u.test([...argv, ...Object.values(env)].join())) {
    const message = 'A flag, path or variable holds a line break or control character. Remove it.';
    throw badUsage(message);
  }
  return { argv, env, secrets: taken.filter((secret) => secret !== undefined) };
}
