// The broker may only append to the journal. The registry makes records of what it appends.

import { orUndefined } from '../protocol/errors.ts';
import type { JournalEntry } from '../protocol/journal.ts';
import { RETAINED, type StoredMessage } from '../protocol/retained.ts';
import { DamagedRecords } from '../store/damage.ts';
import type { Store } from '../store/store.ts';
import type { Context } from './context.ts';
import type { Message } from './message.ts';
import { isStored } from './places.ts';

const READ_BATCHES = 64;

type Source = Pick<Store, 'read' | 'live'>;
type Change = JournalEntry & { type: 'retained' };

/** Without a message, or with an empty one, the topic is cleared. */
export function entryOf(topic: string, message: Message | undefined, account?: string): Change {
  if (!message?.payload.length) return { type: 'retained', topic, message: null };
  const { qos, expiresAtMs } = message;
  const correlationData = message.properties?.correlationData?.toString('base64');
  const properties = message.properties && { ...message.properties, correlationData };
  const payload = message.payload.toString('base64');
  const stored = { topic, payload, qos, properties, expiresAtMs, account };
  return { type: 'retained', topic, message: stored };
}

function messageIn({ topic, payload, qos, properties, expiresAtMs }: StoredMessage): Message {
  const encoded = properties?.correlationData;
  const correlationData = encoded === undefined ? undefined : Buffer.from(encoded, 'base64');
  return {
    ...{ topic, qos, expiresAtMs, retain: true },
    payload: Buffer.from(payload, 'base64'),
    properties: properties && { ...properties, correlationData },
  };
}

async function journalledChanges(store: Source): Promise<Change[]> {
  const changes: Change[] = [];
  for (let cursor: string | undefined = ''; cursor !== undefined; ) {
    const batches = await store.read(cursor, READ_BATCHES);
    changes.push(...batches.flatMap(({ entries }) => entries.filter((e) => e.type === 'retained')));
    cursor = batches.at(-1)?.cursor;
  }
  return changes;
}

async function readStored(store: Source): Promise<StoredMessage[]> {
  const [first] = await store.read('', 1);
  const changes = await journalledChanges(store);
  const records = await store.live<StoredMessage>(RETAINED).catch((error: unknown) => {
    // The registry tells of the others.
    if (error instanceof DamagedRecords) return error.sound as StoredMessage[];
    throw error;
  });
  // A registry has committed meanwhile, so a record may be newer than a change that was read.
  if (changes.length > 0 && (await store.read('', 1))[0]?.cursor !== first?.cursor)
    return readStored(store);
  const byTopic = new Map<string, StoredMessage | null>(records.map((one) => [one.topic, one]));
  for (const { topic, message } of changes) byTopic.set(topic, message);
  return [...byTopic.values()].filter((message) => message !== null);
}

/** One whose topic is no longer open stays in the store, for when it is opened again. */
export async function restoreRetained(store: Source, { places, retained }: Context): Promise<void> {
  for (const stored of await readStored(store))
    orUndefined(
      () => isStored(places.of(stored.topic)) && retained.keep(messageIn(stored), stored.account),
    );
}
