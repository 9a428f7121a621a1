import type { Topics } from '../../protocol/topics.ts';
import type { JobTable } from './job-table.ts';
import { type Publication, retainedChanges } from './retained.ts';

/** Our own newer message may be on its way, and is given this long to show up. */
const SETTLE_MS = 500;
const MAX_HEARD = 50_000;

/**
 * Listens to the jobs' retained topics, and finds what does not follow from the records: what a
 * deposed writer set or cleared, or what a broker brought back from an old save.
 */
export class RetainedAudit {
  readonly filters: readonly string[];
  /** Oldest first. */
  private readonly heard = new Map<string, { payload: string; atMs: number }>();

  constructor(private readonly topics: Topics) {
    this.filters = [topics.of('state'), topics.of('result'), topics.of('order')];
  }

  hear(topic: string, payload: Buffer): void {
    this.heard.delete(topic);
    if (this.heard.size >= MAX_HEARD) return;
    this.heard.set(topic, { payload: payload.toString(), atMs: performance.now() });
  }

  overwritten(topic: string): void {
    this.heard.delete(topic);
  }

  /** Call it only while the table holds nothing that is not committed. */
  repairs(jobs: Pick<JobTable, 'get'>): Publication[] {
    const repairs: Publication[] = [];
    for (const [topic, heard] of this.heard) {
      if (performance.now() - heard.atMs < SETTLE_MS) break;
      this.heard.delete(topic);
      const after = jobs.get(this.topics.parse(topic)?.names.at(-1) ?? '');
      const { set } = retainedChanges({ before: undefined, after }, this.topics);
      const payload = set.find((right) => right.topic === topic)?.payload ?? '';
      if (payload !== heard.payload) repairs.push({ topic, payload, retain: true });
    }
    return repairs;
  }
}
