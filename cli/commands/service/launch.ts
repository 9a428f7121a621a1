import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { unescape as unescapeUrl } from 'node:querystring';
import type { Command, Option } from 'commander';
import { herdrSocketPath } from '../../../agents-bridge/panes/herdr/socket-path.ts';
import { homeOf, topicsOf } from '../../../client/settings.ts';
import { badUsage } from '../../../protocol/errors.ts';
import { redisUrlOf } from '../../parts/store.ts';
import { SELF } from '../../self.ts';

/** How a service starts the mesh. A service manager gives it nothing of the user's shell. */
export interface Launch {
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** To be kept in `passwordPath`, and in neither of the above. */
  readonly redisPassword: string | undefined;
}

const PLAIN_VARIABLES = ['LANG', 'LC_ALL', 'TMUX_TMPDIR'];
const PATH_VARIABLES = [
  'JOBWIRE_REDIS_PASSWORD_FILE',
  'JOBWIRE_CA_FILE',
  'JOBWIRE_CERT_FILE',
  'JOBWIRE_KEY_FILE',
  'NODE_EXTRA_CA_CERTS',
];

export function passwordPath(): string {
  return join(homeOf({}), 'service-redis-password');
}

/** The flags as they were typed, checked by `up`'s own parser, and then those of its variables. */
function settingsOf(up: Command, words: readonly string[]): Map<Option, (string | undefined)[]> {
  const given = new Map<Option, (string | undefined)[]>();
  for (const option of up.options) {
    up.on(`option:${option.name()}`, (value?: string) =>
      given.set(option, [...(given.get(option) ?? []), value ?? undefined]),
    );
  }
  const { operands, unknown } = up.parseOptions([...words]);
  if (operands.length + unknown.length > 0) {
    // Only a flag's name is repeated: a stray value may be a secret.
    const stray = unknown[0]?.split('=')[0] ?? 'a word without a flag';
    throw badUsage(`"jobwire up" does not take ${stray}. See its --help.`);
  }
  for (const option of up.options) {
    const value = process.env[option.envVar ?? ''];
    if (value && !given.has(option))
      up.parseOptions([option.required ? `${option.long}=${value}` : `${option.long}`]);
  }
  return given;
}

function upFlagsOf(up: Command, words: readonly string[]): Map<string, (string | undefined)[]> {
  const flags = new Map<string, (string | undefined)[]>();
  for (const [option, values] of settingsOf(up, words)) {
    const name = option.name();
    const all = name === 'tmux-socket' ? (up.opts().tmuxSocket as string[]) : values;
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

function splitRedis(text: string): { url: string; password: string | undefined } {
  const url = redisUrlOf(text);
  const password = unescapeUrl(url.password) || url.searchParams.get('password') || undefined;
  url.password = '';
  url.searchParams.delete('password');
  return { url: url.href, password };
}

export function launchOf(up: Command, words: readonly string[]): Launch {
  const flags = upFlagsOf(up, words);
  const env: Record<string, string> = { PATH: searchPath(), JOBWIRE_HOME: homeOf({}) };
  for (const name of [...PLAIN_VARIABLES, ...PATH_VARIABLES]) {
    const value = process.env[name];
    if (value) env[name] = PATH_VARIABLES.includes(name) ? resolve(value) : value;
  }
  const redisUrl = flags.get('redis')?.at(-1);
  const redis = redisUrl === undefined ? undefined : splitRedis(redisUrl);
  if (redis) flags.set('redis', [redis.url]);
  if (redis?.password) env.JOBWIRE_REDIS_PASSWORD_FILE = passwordPath();
  const args = [...flags].flatMap(([name, values]) =>
    values.map((value) => (value === undefined ? `--${name}` : `--${name}=${value}`)),
  );
  const argv = [...SELF, 'up', ...args];
  if (/\p{Cc}/u.test([...argv, ...Object.values(env)].join())) {
    const message = 'A flag, path or variable holds a line break or control character. Remove it.';
    throw badUsage(message);
  }
  return { argv, env, redisPassword: redis?.password };
}
