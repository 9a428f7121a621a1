import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { DEFAULT_PREFIX, DEFAULT_URL } from '../protocol/basics.ts';
import { errnoOf, JobwireError, messageOf } from '../protocol/errors.ts';
import { PREFIX_PATTERN, Topics } from '../protocol/topics.ts';

export interface MeshOptions {
  /** The broker. Defaults to `JOBWIRE_URL`, then `mqtt://127.0.0.1:1883`. */
  readonly url?: string;
  /** The first level of every topic. Defaults to `JOBWIRE_PREFIX`, then `jobwire`. */
  readonly prefix?: string;
  /** Where the operator token is. Defaults to `JOBWIRE_HOME`, then the platform's state folder. */
  readonly home?: string;
  /** Defaults to `JOBWIRE_TOKEN`, then for a mesh on this machine the operator token. */
  readonly token?: string;
  readonly signal?: AbortSignal;
}

export interface Address {
  /** Without any password, so that it can be shown. */
  readonly url: string;
  readonly host: string;
  readonly port: number;
}

export function homeOf(options: Pick<MeshOptions, 'home'>): string {
  const { env, platform } = process;
  const state =
    platform === 'darwin'
      ? join(homedir(), 'Library', 'Application Support')
      : env.XDG_STATE_HOME || env.LOCALAPPDATA || join(homedir(), '.local', 'state');
  return resolve(options.home || env.JOBWIRE_HOME || join(state, 'jobwire'));
}

export function topicsOf(options: Pick<MeshOptions, 'prefix'>): Topics {
  const prefix = options.prefix || process.env.JOBWIRE_PREFIX || DEFAULT_PREFIX;
  if (PREFIX_PATTERN.test(prefix)) return new Topics(prefix);
  throw new JobwireError(
    'BAD_USAGE',
    `"${prefix}" is not a topic prefix. Use letters, digits, "_", "." and "-", with "/" between levels.`,
  );
}

export function addressOf(options: Pick<MeshOptions, 'url'>): Address {
  const text = options.url || process.env.JOBWIRE_URL || DEFAULT_URL;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'mqtt:' || !url.hostname) {
    throw new JobwireError(
      'BAD_USAGE',
      `The mesh's address must look like ${DEFAULT_URL}. Correct --url or JOBWIRE_URL.`,
    );
  }
  const port = Number(url.port || 1883);
  return {
    url: `mqtt://${url.hostname}:${port}`,
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port,
  };
}

export function operatorTokenPath(home: string): string {
  return join(home, 'operator-token');
}

export function tokenOf(options: MeshOptions, address: Address): string | undefined {
  const given = options.token || process.env.JOBWIRE_TOKEN;
  if (given || !/^(localhost|127(\.\d+){3}|::1)$/.test(address.host)) return given;
  const path = operatorTokenPath(homeOf(options));
  try {
    return readFileSync(path, 'utf8').trim();
  } catch (error) {
    if (errnoOf(error) === 'ENOENT' || errnoOf(error) === 'EACCES') return undefined;
    throw new JobwireError('BAD_USAGE', `Cannot read ${path}: ${messageOf(error)}`);
  }
}

export function unreachable(address: Address, cause: unknown): JobwireError {
  return new JobwireError(
    'MESH_UNREACHABLE',
    `No mesh answers at ${address.url} (${errnoOf(cause) ?? messageOf(cause)}). Start one with "jobwire up", or set JOBWIRE_URL.`,
    { cause },
  );
}
