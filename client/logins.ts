import { readFileSync } from 'node:fs';
import { unescape as percentDecoded } from 'node:querystring';
import type { IConnectPacket } from 'mqtt-packet';
import { badUsage, errnoOf, messageOf } from '../protocol/errors.ts';
import {
  type Address,
  homeOf,
  isLocal,
  type MeshOptions,
  muxVariable,
  operatorTokenPath,
  readNamedFile,
  urlOf,
} from './settings.ts';
import { readJobFile, tokenFileName } from './spool/job-files.ts';
import type { Greeting } from './transport/greeting.ts';

const MAX_TOKEN_BYTES = 256;

export interface Login {
  readonly username?: string;
  readonly password?: string;
}

function jobwireLogin(options: MeshOptions): Login | undefined {
  const { JOBWIRE_USERNAME, JOBWIRE_TOKEN, JOBWIRE_TOKEN_FILE } = process.env;
  const url = new URL(urlOf(options));
  const username =
    options.username || percentDecoded(url.username) || JOBWIRE_USERNAME || undefined;
  const password =
    options.token ||
    percentDecoded(url.password) ||
    JOBWIRE_TOKEN ||
    (JOBWIRE_TOKEN_FILE && readNamedFile('JOBWIRE_TOKEN_FILE', JOBWIRE_TOKEN_FILE)) ||
    undefined;
  return username || password ? { username, password } : undefined;
}

/** What the user has set for this broker, if anything. */
export function givenLogin(options: MeshOptions, address: Address): Login | undefined {
  const username = muxVariable('MQTT_USERNAME', address);
  const password = muxVariable('MQTT_PASSWORD', address);
  return jobwireLogin(options) ?? (username ? { username, password } : undefined);
}

function localOperatorToken(options: MeshOptions, address: Address): string | undefined {
  if (!isLocal(address)) return undefined;
  let path: string | undefined;
  try {
    path = operatorTokenPath(homeOf(options));
    return readFileSync(path, 'utf8').trim();
  } catch (error) {
    // A user without a home has no token either.
    if (!path || errnoOf(error) === 'ENOENT' || errnoOf(error) === 'EACCES') return undefined;
    throw badUsage(`Cannot read ${path}: ${messageOf(error)}`);
  }
}

/** Someone else's broker gets a secret only with a user name, which says that it is meant for it. */
export function loginFor(options: MeshOptions, address: Address, greeting: Greeting): Login {
  const given = givenLogin(options, address);
  if (!greeting.ours) return given?.username ? given : {};
  const local = jobwireLogin(options)?.password ? undefined : localOperatorToken(options, address);
  return {
    password: local && greeting.has(local) ? local : (given?.password ?? options.fallbackToken),
  };
}

/** The credential that a bridge left for a job. Anything but a small plain file is none. */
export function jobToken(workdir: string, jobId: string, attempt: number): string | undefined {
  const text = readJobFile(workdir, tokenFileName(jobId, attempt)) ?? '';
  return (text.length <= MAX_TOKEN_BYTES && text.trim()) || undefined;
}

/** The fields of a CONNECT. MQTT 3.1.1 takes no password without a user name. */
export function connectFieldsOf({
  username,
  password,
}: Login): Pick<IConnectPacket, 'username' | 'password'> {
  if (!password) return { username };
  return { username: username ?? 'jobwire', password: Buffer.from(password) };
}
