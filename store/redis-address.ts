import { isIP } from 'node:net';
import { unescape as decoded } from 'node:querystring';
import type { RedisOptions } from 'ioredis';
import { badUsage } from '../protocol/errors.ts';

const SENTINEL_PORT = 26379;
const EXAMPLES = 'redis://127.0.0.1:6379/0 or redis+sentinel://HOST:26379,HOST:26379/MASTER/0';
/** A URL has room for one host, so the others are taken out before it is parsed. */
const FURTHER_HOSTS = /^(rediss?\+sentinel:\/\/(?:[^/?]*@)?[^/?,]*),([^/?]*)/;

/** A Redis URL, and what is kept apart from it in files. */
export interface RedisAddress {
  readonly url: string;
  readonly password?: string;
  readonly sentinelPassword?: string;
  /** The certificates to trust, as PEM. */
  readonly ca?: string;
}

export interface RedisTarget {
  /** Names it in messages, without any password. */
  readonly description: string;
  /** How many replicas must have a write before it counts. */
  readonly replicas: number;
  readonly options: RedisOptions;
}

function unusable(problem: string): Error {
  return badUsage(`--redis ${problem}. Give a URL such as ${EXAMPLES}.`);
}

function parse(text: string): URL {
  if (/^rediss?(\+sentinel)?:\/\/./.test(text) && URL.canParse(text)) return new URL(text);
  throw unusable('takes a URL');
}

/** The URL of its first host, and the others as they were written. */
function split(text: string): { url: URL; others: string[] } {
  const others = FURTHER_HOSTS.exec(text)?.[2]?.split(',') ?? [];
  return { url: parse(text.replace(FURTHER_HOSTS, '$1')), others };
}

function numberOf(text: string, what: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw unusable(`needs a whole number for ${what}`);
}

function endpointOf({ hostname, port }: URL, usual: number): { host: string; port: number } {
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || usual) };
}

export function withoutPassword(text: string): { url: string; password: string | undefined } {
  const { url, others } = split(text);
  const password = decoded(url.password) || url.searchParams.get('password') || undefined;
  url.password = '';
  url.searchParams.delete('password');
  const hosts = [url.host, ...others].join();
  return {
    url: url.href.replace(/(\/\/(?:[^/?]*@)?)[^/?]*/, (_all, start) => start + hosts),
    password,
  };
}

export function targetOf({ url: text, password, sentinelPassword, ca }: RedisAddress): RedisTarget {
  const { url, others } = split(text);
  const { replicas, db: dbInQuery, family, ...query } = Object.fromEntries(url.searchParams);
  const viaSentinel = url.protocol.endsWith('+sentinel:');
  const path = url.pathname
    .split('/')
    .filter(Boolean)
    .map((part) => decoded(part));
  const name = viaSentinel ? path.shift() : undefined;
  if (viaSentinel && !name) throw unusable("needs the master's name");
  const server = endpointOf(url, viaSentinel ? SENTINEL_PORT : 6379);
  // Node sends no server name unless it is told to, and hosted Redis routes by that.
  const servername = viaSentinel || isIP(server.host) ? undefined : server.host;
  const tls = url.protocol.startsWith('rediss') ? { ca, servername } : undefined;
  const sentinels = [
    server,
    ...others.map((one) => endpointOf(parse(`redis://${one}`), SENTINEL_PORT)),
  ];
  const place = viaSentinel
    ? { name, sentinels, sentinelPassword, sentinelTLS: tls, enableTLSForSentinelMode: !!tls }
    : server;
  const options: RedisOptions = {
    ...{ ...query, ...place, tls },
    family: family === undefined ? undefined : numberOf(family, 'family'),
    db: numberOf(path.join('/') || dbInQuery || '0', 'the database'),
    username: decoded(url.username) || query.username,
    password: password ?? withoutPassword(text).password,
  };
  return {
    description: `Redis at ${[url.host, ...others].join()}${url.pathname.length > 1 ? url.pathname : ''}`,
    replicas: numberOf(replicas ?? (viaSentinel ? '1' : '0'), 'replicas'),
    options,
  };
}
