import { homedir } from 'node:os';
import { join } from 'node:path';
import { badUsage } from '../../../protocol/errors.ts';

/** Finds the API socket in herdr's own order. Throws on a session name that herdr would refuse. */
export function herdrSocketPath(session: string | undefined, env: NodeJS.ProcessEnv): string {
  if (session === undefined && env.HERDR_SOCKET_PATH) return env.HERDR_SOCKET_PATH;
  const name = session ?? (env.HERDR_SESSION || 'default');
  if (!/^[A-Za-z0-9._-]{1,64}$/.test(name) || name === '.' || name === '..') {
    throw badUsage(
      `${JSON.stringify(name)} is not a herdr session name (up to 64 letters, digits, ".", "_" ` +
        'or "-"). Give --herdr-session or HERDR_SESSION a name from `herdr session list`.',
    );
  }
  const config = join(env.XDG_CONFIG_HOME || join(env.HOME || homedir(), '.config'), 'herdr');
  return join(name === 'default' ? config : join(config, 'sessions', name), 'herdr.sock');
}
