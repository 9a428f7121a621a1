import { encode } from '../protocol/basics.ts';
import { isOpen } from '../protocol/statuses.ts';
import type { Topics } from '../protocol/topics.ts';
import type { JobChange } from './job-table.ts';
import type { Job } from './rules/job.ts';
import { orderOf } from './rules/order.ts';

export interface Publication {
  readonly topic: string;
  /** Empty clears a retained message. */
  readonly payload: string;
  readonly retain: boolean;
}

type Slot = 'state' | 'result' | 'order';

function topicOf(slot: Slot, job: Job | undefined, topics: Topics): string | undefined {
  if (!job) return undefined;
  const id = job.state.job_id;
  if (slot === 'order') return job.bridge === null ? undefined : topics.of('order', job.bridge, id);
  return slot === 'result' && isOpen(job.state.status) ? undefined : topics.of(slot, id);
}

/**
 * The retained messages of a job that a change sets, and those that it clears. The first can be
 * made again from the record at any time; the second cannot, so they are stored until published.
 */
export function retainedChanges(
  { before, after }: JobChange,
  topics: Topics,
): { set: Publication[]; cleared: Publication[] } {
  const set: Publication[] = [];
  const cleared: Publication[] = [];
  let state: string | undefined;
  for (const slot of ['state', 'result', 'order'] as const) {
    const oldTopic = topicOf(slot, before, topics);
    const topic = topicOf(slot, after, topics);
    if (oldTopic && oldTopic !== topic)
      cleared.push({ topic: oldTopic, payload: '', retain: true });
    if (!topic || !after) continue;
    if (slot === 'order') {
      if (topic === oldTopic && after.orderRevision === before?.orderRevision) continue;
      set.push({ topic, payload: encode(orderOf(after) ?? {}), retain: true });
    } else if (after.state.revision !== before?.state.revision) {
      state ??= JSON.stringify(after.state);
      set.push({ topic, payload: state, retain: true });
    }
  }
  return { set, cleared };
}
