import { randomBytes } from 'node:crypto';
import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { Broker } from '../../broker/broker.ts';
import { operatorTokenPath, topicsOf } from '../../client/settings.ts';
import type { Store } from '../../store/store.ts';
import { print } from '../printing.ts';
import type { BrokerFlags } from './broker-flags.ts';
import { Lifetime } from './lifetime.ts';
import { makeHome, startStore, warnOf } from './store.ts';

function operatorToken(): string {
  const path = operatorTokenPath(makeHome());
  if (!statSync(path, { throwIfNoEntry: false })?.size) {
    writeFileSync(path, `${randomBytes(32).toString('base64url')}\n`, { mode: 0o600 });
  }
  chmodSync(path, 0o600);
  return readFileSync(path, 'utf8').trim();
}

export async function createBroker(
  flags: BrokerFlags,
  store: Store,
  life: Lifetime,
): Promise<Broker> {
  const topics = topicsOf(flags);
  const broker = await Broker.create({
    store,
    topics,
    operatorToken: operatorToken(),
    log: life.log,
  });
  life.onClose(() => broker.close());
  return broker;
}

/** Gives the URL by which this machine reaches the broker. */
export async function listen(broker: Broker, { bind, port }: BrokerFlags): Promise<string> {
  const actual = await broker.listen(bind, port);
  const host = bind === '0.0.0.0' || bind === '::' ? '127.0.0.1' : bind;
  return `mqtt://${isIPv6(host) ? `[${host}]` : host}:${actual}`;
}

export function runBroker(flags: BrokerFlags): Promise<void> {
  return Lifetime.run(flags, 'broker', async (life) => {
    const store = await startStore(flags, life);
    const url = await listen(await createBroker(flags, store, life), flags);
    warnOf(store, life);
    print(`jobwire broker ready at ${url}, on ${store.description}`);
  });
}
