import { encode, MAX_MESSAGE_BYTES } from '../../protocol/basics.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { WorkerJob } from '../../protocol/workers.ts';
import type { Store } from '../../store/store.ts';
import { promptFor } from '../queries/prompts.ts';
import type { Job } from '../rules/job.ts';
import type { JobChange } from './job-table.ts';
import type { WriterParts } from './writer.ts';

/** The inputs are cut to one length, as long a one as fits in a message. */
async function payloadFor(store: Store, job: Job): Promise<string> {
  const { text: prompt, inputs: labels, reserved } = await promptFor(store, job);
  const texts = await Promise.all(labels.map((_label, at) => promptFor(store, job, at)));
  const about = { job_id: job.id, attempt: job.attempt.number, prompt, workdir: job.workdir };
  for (let length = MAX_MESSAGE_BYTES; ; length = Math.floor(length * 0.8)) {
    const inputs = texts.map(({ text }, at) => {
      const shown = text.slice(0, length);
      return { label: labels[at] ?? '', text: shown, shortened: text.length > length };
    });
    const payload = encode({ ...about, inputs, reserved: [...reserved] } satisfies WorkerJob);
    if (Buffer.byteLength(payload) <= MAX_MESSAGE_BYTES || length === 0) return payload;
  }
}

/**
 * D1: a job goes out only after the commit that gave it to its worker, at QoS 0, and never again.
 * One that is lost on the way is not confirmed, and so ends `undelivered`.
 */
export async function sendToWorker(
  { before, after }: JobChange,
  { store, link, topics, log }: WriterParts,
): Promise<void> {
  if (after?.phase !== 'sent' || after.work.kind !== 'worker') return;
  if (before?.phase === 'sent' && before.attempt.number === after.attempt.number) return;
  try {
    const topic = topics.of('workerJob', after.work.name);
    await link.publish(topic, await payloadFor(store, after), false, 0);
  } catch (error) {
    log.warn({ cause: messageOf(error), job_id: after.id }, 'could not send a job to its worker');
  }
}
