import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { DEFAULT_PREFIX, DEFAULT_URL } from '../protocol/basics.ts';
import { badUsage, errnoOf, JobwireError, messageOf } from '../protocol/errors.ts';
import { PREFIX_PATTERN, Topics } from '../protocol/topics.ts';

export interface MeshOptions {
  /** The broker. Defaults to `JOBWIRE_URL`, then `MQTT_BROKER`, then `mqtt://127.0.0.1:1883`. */
  readonly url?: string;
  /** The first level of every topic. Defaults to `JOBWIRE_PREFIX`, then `jobwire`. */
  readonly prefix?: string;
  /** Where the operator token is. Defaults to `JOBWIRE_HOME`, then the platform's state folder. */
  readonly home?: string;
  /** Defaults to `JOBWIRE_TOKEN`, `JOBWIRE_TOKEN_FILE`, then the operator token for its own mesh. */
  readonly token?: string;
  /** For someone else's broker, where `token` is the password. Defaults to `JOBWIRE_USERNAME`. */
  readonly username?: string;
  /** Shown to our own mesh when there is no other token. */
  readonly fallbackToken?: string;
  readonly signal?: AbortSignal;
}

export interface Address {
  /** Without any password, so that it can be shown. */
  readonly url: string;
  readonly host: string;
  readonly port: number;
  readonly secure: boolean;
  readonly webSocket: boolean;
}

const DEFAULT_PORTS: Partial<Record<string, number>> = {
  'mqtt:': 1883,
  'mqtts:': 8883,
  'ws:': 80,
  'wss:': 443,
};

export function isLocal({ host }: Address): boolean {
  return /^(localhost|127(\.\d+){3}|::1)$/.test(host);
}

function stateFolder(): string {
  const { env, platform } = process;
  const named = platform === 'darwin' ? undefined : env.XDG_STATE_HOME || env.LOCALAPPDATA;
  if (named) return named;
  return join(userHome(), platform === 'darwin' ? 'Library/Application Support' : '.local/state');
}

function userHome(): string {
  try {
    return homedir();
  } catch (cause) {
    const message = 'This user has no home folder. Set HOME or JOBWIRE_HOME.';
    throw badUsage(message, { cause });
  }
}

export function homeOf(options: Pick<MeshOptions, 'home'>): string {
  return resolve(options.home || process.env.JOBWIRE_HOME || join(stateFolder(), 'jobwire'));
}

export function topicsOf(options: Pick<MeshOptions, 'prefix'>): Topics {
  const prefix = options.prefix || process.env.JOBWIRE_PREFIX || DEFAULT_PREFIX;
  if (PREFIX_PATTERN.test(prefix)) return new Topics(prefix);
  throw badUsage(
    `"${prefix}" is not a topic prefix. Use letters, digits, "_", "." and "-", with "/" between levels.`,
  );
}

/** The broker that the variables of multi-agent-mux name. Theirs defaults to a public one, ours never. */
function muxUrl(): string | undefined {
  const { JOBWIRE_URL, MQTT_BROKER, MQTT_HOST, MQTT_PORT, MQTT_TLS } = process.env;
  if (JOBWIRE_URL || !(MQTT_BROKER || MQTT_HOST || MQTT_PORT)) return undefined;
  const host = (MQTT_BROKER || MQTT_HOST || '127.0.0.1').trim();
  if (host.includes('://')) return host;
  const scheme = /^(1|true|yes|on)$/i.test(MQTT_TLS?.trim() ?? '') ? 'mqtts' : 'mqtt';
  return `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${MQTT_PORT?.trim() || 1883}`;
}

function parseAddress(text: string | undefined): Address | undefined {
  const url = text !== undefined && URL.canParse(text) ? new URL(text) : undefined;
  const defaultPort = DEFAULT_PORTS[url?.protocol ?? ''];
  if (!url?.hostname || !defaultPort) return undefined;
  const port = Number(url.port || defaultPort);
  const webSocket = url.protocol.startsWith('ws');
  const path = webSocket && url.pathname !== '/' ? url.pathname : '';
  return {
    url: `${url.protocol}//${url.hostname}:${port}${path}`,
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port,
    secure: url.protocol === 'mqtts:' || url.protocol === 'wss:',
    webSocket,
  };
}

export function urlOf(options: Pick<MeshOptions, 'url'>): string {
  return options.url || process.env.JOBWIRE_URL || muxUrl() || DEFAULT_URL;
}

export function addressOf(options: Pick<MeshOptions, 'url'>): Address {
  const text = urlOf(options);
  const address = parseAddress(text);
  if (address) return address;
  throw badUsage(
    text === muxUrl()
      ? 'MQTT_BROKER must be a host and MQTT_PORT a port. Correct them, or set JOBWIRE_URL.'
      : `The mesh's address must look like ${DEFAULT_URL}, or start with mqtts, ws or wss. Correct --url or JOBWIRE_URL.`,
  );
}

/** A variable of multi-agent-mux, which holds only for the broker that its fellows name. */
export function muxVariable(name: `MQTT_${string}`, address: Address): string | undefined {
  return (parseAddress(muxUrl())?.url === address.url && process.env[name]) || undefined;
}

/** The content of the file that a variable names. For none, a client would try the operator token. */
export function readNamedFile(variable: string, path: string): string {
  try {
    const text = readFileSync(path, 'utf8').trim();
    if (text === '') throw new Error('it is empty');
    return text;
  } catch (error) {
    throw badUsage(
      `Cannot read ${path} (${errnoOf(error) ?? messageOf(error)}). Correct ${variable}.`,
    );
  }
}

export function operatorTokenPath(home: string): string {
  return join(home, 'operator-token');
}

function adviceOn(why: string): string {
  if (/CERT|SIGNATURE|ISSUER/.test(why))
    return 'Check JOBWIRE_CA_FILE, the host name, and any JOBWIRE_CERT_FILE that it asks for.';
  const { CODEX_SANDBOX, CODEX_SANDBOX_NETWORK_DISABLED } = process.env;
  const start = 'Start one with "jobwire up", or set JOBWIRE_URL.';
  return CODEX_SANDBOX || CODEX_SANDBOX_NETWORK_DISABLED || /EPERM|EACCES|ENETUNREACH/.test(why)
    ? `${start} If one runs, a sandbox may be in the way: use jobwire's MCP tools, which "jobwire mcp install AGENT" sets up from outside it.`
    : start;
}

/** The cause when a broker closes a connection without a word. */
export const HUNG_UP = 'it hung up before it acknowledged';

export function unreachable(address: Address, cause: unknown): JobwireError {
  const why = errnoOf(cause) ?? messageOf(cause);
  const nextStep =
    cause === HUNG_UP ? "Its store may be full or away: the mesh's log says which." : adviceOn(why);
  const problem = `No mesh answers at ${address.url} (${why}).`;
  return new JobwireError('MESH_UNREACHABLE', problem, { cause, nextStep });
}
