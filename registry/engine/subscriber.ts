import { encode } from '../../protocol/basics.ts';
import { JOURNALLED } from '../../protocol/journal.ts';
import { FOREIGN_EVENTS, type Topics } from '../../protocol/topics.ts';
import { Intake } from '../../store/intake.ts';
import type { Store } from '../../store/store.ts';

export interface SubscriberParts {
  readonly store: Pick<Store, 'appendAsWriter'>;
  readonly topics: Topics;
  /** Where the sender of this message waits to hear that it has been dealt with, if it does. */
  receiptTopicOf(topic: string, payload: Buffer): string | undefined;
  /** Publishes as far as it can: the sender of a message that goes unanswered sends it again. */
  tell(topic: string, payload: string): void;
}

/** On someone else's broker, does as a subscriber what our broker does before its PUBACK. */
export class Subscriber {
  readonly filters: readonly string[];
  private readonly intake: Intake;
  private isInDoubt = false;

  constructor(private readonly parts: SubscriberParts) {
    const { store, topics } = parts;
    this.intake = new Intake({ append: (entries) => store.appendAsWriter(entries) }, topics);
    this.filters = [...JOURNALLED.map((kind) => topics.of(kind)), FOREIGN_EVENTS];
  }

  /** The journal gets this with the next message, and the registry's own pulse is always one. */
  doubt(): void {
    this.isInDoubt = true;
  }

  /** Resolves once this message and all before it are journalled, so a query sees them too. */
  async keep(topic: string, payload: Buffer): Promise<void> {
    const { topics, receiptTopicOf, tell } = this.parts;
    // That is how a retained report is removed, and is no mistake.
    const clearing = payload.length === 0 && topics.parse(topic)?.foreign;
    const doubt = this.isInDoubt ? ({ type: 'messages_in_doubt' } as const) : undefined;
    this.isInDoubt = false;
    const rejection = await this.intake.admit(clearing ? '' : topic, payload, {}, doubt);
    if (rejection)
      tell(topics.of('rejected'), encode({ ...rejection, topic: topic.slice(0, 256) }));
    const receipt = receiptTopicOf(topic, payload);
    if (receipt) tell(receipt, encode({}));
  }
}
