import { encode } from '../../protocol/basics.ts';
import type { Topics } from '../../protocol/topics.ts';
import type { Job } from '../rules/job.ts';
import { bridgesOf, orderTo } from '../rules/order.ts';
import { sendableStateOf } from '../rules/state.ts';
import type { Context } from './context.ts';
import type { JobChange } from './job-table.ts';
import { standingOf } from './standing.ts';

export interface Publication {
  readonly topic: string;
  /** Empty clears a retained message. */
  readonly payload: string;
  readonly retain: boolean;
}

/** The topics that a job has a retained message on: for its state, and for each bridge's order. */
function topicsOf(job: Job | undefined, topics: Topics): Map<string, string | null> {
  if (!job) return new Map();
  const all = new Map<string, string | null>([[topics.of('state', job.id), null]]);
  if (job.outcome) all.set(topics.of('result', job.id), null);
  for (const bridge of bridgesOf(job)) all.set(topics.of('order', bridge, job.id), bridge);
  return all;
}

/**
 * The retained messages of a job that a change sets, and those that it clears. The first can be
 * made again from the record at any time; the second cannot, so they are stored until published.
 */
export function retainedChanges(
  { before, after }: JobChange,
  topics: Topics,
): { set: Publication[]; cleared: Publication[] } {
  const [had, has] = [topicsOf(before, topics), topicsOf(after, topics)];
  const gone = [...had.keys()].filter((topic) => !has.has(topic));
  const cleared = gone.map((topic) => ({ topic, payload: '', retain: true }));
  const set: Publication[] = [];
  if (!after) return { set, cleared };
  const state = after.revision === before?.revision ? null : sendableStateOf(after).json;
  for (const [topic, bridge] of has) {
    const isOrderKnown = had.has(topic) && after.orderRevision === before?.orderRevision;
    const payload = bridge === null ? state : !isOrderKnown && encode(orderTo(bridge, after));
    if (payload) set.push({ topic, payload, retain: true });
  }
  return { set, cleared };
}

/** Every retained message that follows from the records. */
export function allRetained(context: Context): Publication[] {
  const { jobs, bridges, members, agents, settings } = context;
  const { topics } = settings;
  const keep = (topic: string, message: object): Publication => {
    return { topic, payload: encode(message), retain: true };
  };
  const inOrder = jobs.live().sort((a, b) => a.rank - b.rank);
  return [
    ...inOrder.flatMap((after) => retainedChanges({ before: undefined, after }, topics).set),
    ...bridges.all().map(({ name, status }) => keep(topics.of('bridgeStatus', name), status)),
    ...bridges
      .all()
      .flatMap(({ name, status }) =>
        status.starts ? keep(topics.of('standing', name), standingOf(context, name)) : [],
      ),
    ...members
      .all()
      .flatMap(({ name, shown }) => (shown ? keep(topics.of('liveness', name), shown) : [])),
    ...agents.all().map(({ liveness }) => keep(topics.of('liveness', liveness.agent_id), liveness)),
  ];
}
