import type { z } from 'zod';
import { encode } from '../../protocol/basics.ts';
import { badUsage, JobwireError } from '../../protocol/errors.ts';
import type { Link } from '../../protocol/link.ts';
import { decode, validate } from '../../protocol/messages.ts';
import {
  type Answer,
  type QueryName,
  queryEnvelopeSchema,
  querySchemas,
} from '../../protocol/queries.ts';
import type { Topics } from '../../protocol/topics.ts';
import { DamagedRecords } from '../../store/damage.ts';
import type { Store } from '../../store/store.ts';
import { QUERIES } from './answers.ts';

const MAX_WAITING = 10_000;

interface Asked {
  readonly name: string;
  readonly client: string;
  readonly request_id: string;
  readonly body: unknown;
}

async function answer(store: Store, { name, body, client }: Asked): Promise<Answer> {
  try {
    if (!Object.hasOwn(querySchemas, name))
      throw badUsage(`This mesh has no query "${name}". Upgrade it.`);
    const checked = validate(querySchemas[name as QueryName] as z.ZodType, body);
    if ('problem' in checked) throw badUsage(checked.problem.detail);
    return { result: await QUERIES[name as QueryName](store, checked.value as never, client) };
  } catch (error) {
    if (error instanceof JobwireError && !(error instanceof DamagedRecords))
      return { error: { code: error.code, message: error.message } };
    throw error;
  }
}

/** Holds queries until the journal before them is committed. A dropped one is asked again. */
export class WaitingQueries {
  private waiting: Asked[] = [];

  constructor(
    private readonly store: Store,
    private readonly link: Link,
    private readonly topics: Topics,
  ) {}

  open(onQuery: () => void): Promise<void> {
    return this.link.subscribe(this.topics.of('query'), (topic, payload) => {
      const [name = '', client = ''] = this.topics.parse(topic)?.names ?? [];
      const envelope = decode(queryEnvelopeSchema, payload);
      if ('problem' in envelope || this.waiting.length >= MAX_WAITING) return;
      this.waiting.push({ name, client, ...envelope.value });
      onQuery();
    });
  }

  get waitingCount(): number {
    return this.waiting.length;
  }

  /** One that fails is asked again by its client. */
  answerFirst(count: number, onFailure: (error: unknown) => void): void {
    for (const asked of this.waiting.splice(0, count)) {
      const topic = this.topics.of('reply', asked.client);
      answer(this.store, asked)
        .then((found) => encode({ request_id: asked.request_id, ...found }))
        .then((payload) => this.link.publish(topic, payload, false))
        .catch(onFailure);
    }
  }
}
