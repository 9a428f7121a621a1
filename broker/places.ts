import { badUsage } from '../protocol/errors.ts';
import { FOREIGN_EVENTS, type ParsedTopic, type Topics } from '../protocol/topics.ts';
import { isShared, isValidFilter, overlaps } from './filters.ts';

export const COUNTERS = '$SYS/broker';

/** What a topic is to this broker: one of jobwire's, a counter, or one that `--allow-topic` opened. */
export type Place =
  | ParsedTopic
  | { readonly kind: 'counter' | 'open'; readonly names: readonly string[]; foreign?: undefined };

/** Tells the topics apart. Whatever `--allow-topic` says, none of ours is open. */
export class Places {
  constructor(
    private readonly topics: Topics,
    readonly openFilters: readonly string[],
  ) {
    for (const filter of openFilters) {
      if (!isValidFilter(filter) || isShared(filter))
        throw badUsage(
          `--allow-topic ${filter} is no topic filter. One looks like 'home/+/door/#'.`,
        );
      if (this.isOurs(filter) || filter === FOREIGN_EVENTS)
        throw badUsage(
          `--allow-topic cannot open ${filter}, which is jobwire's own. Give a filter for other topics.`,
        );
    }
  }

  /** Undefined for a topic that nobody may use. */
  of(topic: string): Place | undefined {
    if (topic.startsWith(`${COUNTERS}/`)) return { kind: 'counter', names: [] };
    const parsed = this.topics.parse(topic);
    if (parsed || this.isOurs(topic)) return parsed;
    const isOpen = this.openFilters.some((filter) => overlaps(filter, topic));
    return isOpen ? { kind: 'open', names: [] } : undefined;
  }

  /** For a topic, or for a filter that matches no others. */
  isOurs(topic: string): boolean {
    const { topics } = this;
    return topics.owns(topic) || /^\$(SYS|share)(\/|$)/.test(topic) || !!topics.parse(topic);
  }
}

/** The registry and the bridges put back their own retained messages. Any other is stored. */
export function isStored(place: Place | undefined): boolean {
  return place?.kind === 'open' || place?.foreign === true;
}

export function isJobwires(place: Place): place is ParsedTopic {
  return place.kind !== 'open' && place.kind !== 'counter';
}
