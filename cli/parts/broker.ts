import { randomBytes } from 'node:crypto';
import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { createSecureContext } from 'node:tls';
import { Broker, type BrokerOptions } from '../../broker/broker.ts';
import { type Endpoint, isLoopback } from '../../broker/listeners.ts';
import { operatorTokenPath, topicsOf } from '../../client/settings.ts';
import { idOfToken } from '../../protocol/credentials.ts';
import { badUsage, errnoOf, messageOf } from '../../protocol/errors.ts';
import { type BrokerFlags, DEFAULT_TLS_PORT } from '../flags/broker.ts';
import { print } from '../terminal/printing.ts';
import { Lifetime } from './lifetime.ts';
import { makeHome, startStore, warnOf } from './store.ts';

const LOCAL = '127.0.0.1';
const EVERYWHERE = ['0.0.0.0', '::'];
const MIN_TOKEN_LENGTH = 16;

function read(path: string, setting: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw badUsage(`Cannot read ${path} (${errnoOf(error)}). Correct ${setting}.`);
  }
}

function givenToken(path: string): string {
  const token = read(path, 'JOBWIRE_TOKEN_FILE').toString().trim();
  // One that was set for a client would be promoted to the operator's, beyond revoking.
  if (idOfToken(token)) {
    throw badUsage(
      `${path} holds a client's token, which cannot be the operator token. Unset JOBWIRE_TOKEN_FILE.`,
    );
  }
  if (token.length >= MIN_TOKEN_LENGTH) return token;
  throw badUsage(
    `The operator token in ${path} needs at least ${MIN_TOKEN_LENGTH} characters. Make one with "openssl rand -hex 32".`,
  );
}

function operatorToken(): string {
  if (process.env.JOBWIRE_TOKEN_FILE) return givenToken(process.env.JOBWIRE_TOKEN_FILE);
  const path = operatorTokenPath(makeHome());
  if (!statSync(path, { throwIfNoEntry: false })?.size) {
    writeFileSync(path, `${randomBytes(32).toString('base64url')}\n`, { mode: 0o600 });
  }
  chmodSync(path, 0o600);
  return readFileSync(path, 'utf8').trim();
}

function tlsOf({ tlsCert, tlsKey, tlsPort }: BrokerFlags): Endpoint['tls'] {
  if (!tlsCert && !tlsKey && tlsPort === undefined) return undefined;
  if (!tlsCert || !tlsKey) throw badUsage('TLS needs both --tls-cert and --tls-key.');
  const tls = { cert: read(tlsCert, '--tls-cert'), key: read(tlsKey, '--tls-key') };
  try {
    if (tls.cert.length === 0 || tls.key.length === 0) throw new Error('a file is empty');
    createSecureContext(tls);
  } catch (error) {
    throw badUsage(
      `Cannot use ${tlsCert} with ${tlsKey} (${messageOf(error)}). Give a certificate and its unencrypted key, in PEM.`,
    );
  }
  return tls;
}

/** The ports to open, the plain one first. Refuses to face a network in plain text unasked. */
export function endpointsOf(flags: BrokerFlags): Endpoint[] {
  const { bind: host, allowPlaintext, wsPort, wsOrigin } = flags;
  const tls = tlsOf(flags);
  const outward = host !== 'localhost' && !isLoopback(host);
  if (outward && !tls && !allowPlaintext) {
    throw badUsage(
      `--bind ${host} would send tokens and prompts over the network in plain text. Give --tls-cert and --tls-key, or --allow-plaintext.`,
    );
  }
  if (wsOrigin && wsPort === undefined) throw badUsage('--ws-origin needs --ws-port.');
  const plainHost = outward && !allowPlaintext ? LOCAL : host;
  const endpoints: Endpoint[] = [{ host: plainHost, port: flags.port, flag: '--port' }];
  if (tls) {
    endpoints.push({ host, port: flags.tlsPort ?? DEFAULT_TLS_PORT, flag: '--tls-port', tls });
  }
  if (wsPort !== undefined) {
    endpoints.push({ host, port: wsPort, flag: '--ws-port', tls, origins: wsOrigin ?? [] });
  }
  return endpoints;
}

export async function createBroker(
  flags: BrokerFlags,
  store: BrokerOptions['store'],
  life: Lifetime,
): Promise<Broker> {
  const broker = await Broker.create({
    store,
    topics: topicsOf(flags),
    operatorToken: operatorToken(),
    requireAuth: flags.requireAuth,
    openFilters: flags.allowTopic,
    log: life.log,
  });
  life.onClose(() => broker.close());
  // The last one took its clients with it, and published no wills. A full store is no reason not to start.
  await store.append([{ type: 'broker_started' }]).catch(() => undefined);
  return broker;
}

function urlOf({ host, port, tls, origins }: Endpoint): string {
  return `${origins ? 'ws' : 'mqtt'}${tls ? 's' : ''}://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Gives the URL by which this machine reaches the broker, and words for the other addresses. */
export async function listen(
  broker: Broker,
  endpoints: readonly Endpoint[],
): Promise<{ url: string; others: string }> {
  const open: Endpoint[] = [];
  for (const endpoint of endpoints) open.push({ ...endpoint, port: await broker.listen(endpoint) });
  const plain = open[0] as Endpoint;
  if (plain.host !== 'localhost' && !isLoopback(plain.host)) {
    // Local clients show the operator token only to loopback.
    open.unshift({ ...plain, host: LOCAL });
    if (!EVERYWHERE.includes(plain.host)) await broker.listen({ ...plain, host: LOCAL });
  }
  const [url = '', ...others] = open.map(urlOf);
  return { url, others: others.length > 0 ? `; also at ${others.join(' and ')}` : '' };
}

export function runBroker(flags: BrokerFlags): Promise<void> {
  return Lifetime.run(flags, 'broker', async (life) => {
    const endpoints = endpointsOf(flags);
    const store = await startStore(flags, life);
    const { url, others } = await listen(await createBroker(flags, store, life), endpoints);
    warnOf(store, life);
    print(`jobwire broker ready at ${url}, on ${store.description}${others}`);
  });
}
