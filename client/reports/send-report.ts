import { checkReport } from '../../protocol/journal.ts';
import { afterMs, onAbort, withCleanUp } from '../promises.ts';
import { unreachable } from '../settings.ts';
import type { Connection } from '../transport/connection.ts';
import type { EmitOptions, Sent } from './emit.ts';
import { isResult } from './receipts.ts';
import { InvalidReport, notAllowed, RefusalWatch } from './refusals.ts';

const ACKNOWLEDGE_MS = 5000;
const NO_RETAINED = { qos: 1, rh: 2 } as const;
/** Keeps the subscription to rejections from one report to the next. */
const stay = (): void => undefined;

function publish(
  connection: Connection,
  { jobId, signal }: EmitOptions,
  payload: string,
): Promise<void> {
  const { topics, address } = connection;
  return withCleanUp((resolve, reject, later) => {
    later(onAbort(signal, reject));
    later(afterMs(ACKNOWLEDGE_MS, () => reject(unreachable(address, 'no answer'))));
    connection.publish(topics.of('events', jobId), payload).then(resolve, reject);
  });
}

/** Sends a report over a connection that stays open. */
export async function sendReport(
  connection: Connection,
  options: EmitOptions,
  payload: string,
): Promise<Sent> {
  const checked = checkReport(Buffer.from(payload), options.jobId);
  if ('problem' in checked) throw new InvalidReport(checked.problem.detail);
  const nameless = !connection.hasToken && !connection.isForeign;
  // Watching costs more than a report. No job is sealed against a token, and its result is watched.
  const watch =
    nameless || isResult(payload) ? new RefusalWatch(connection.topics, options.jobId) : undefined;
  if (!watch) {
    await publish(connection, options, payload);
    return { nameless, watch };
  }
  const { stateTopic, rejectedTopic, hear } = watch;
  // None is awaited, which keeps a client's reports in the order of its calls.
  for (const handler of [stay, hear])
    void connection.subscribe(rejectedTopic, handler, NO_RETAINED);
  // A nameless report may change the state before a later subscription could see that happen.
  const early = nameless && connection.trySubscribe(stateTopic, hear);
  const stored = publish(connection, options, payload);
  const mayRead = early || connection.trySubscribe(stateTopic, hear);
  try {
    await stored;
    if (await mayRead) await watch.decided();
    // On our broker, whoever may report on a job may also read its state.
    else if (!connection.isForeign) throw notAllowed(connection.topics.of('events', options.jobId));
    return { nameless, watch };
  } finally {
    for (const filter of [stateTopic, rejectedTopic]) connection.unsubscribe(filter, hear);
  }
}
