import { newId } from '../../client/ids.ts';
import { Connection } from '../../client/transport/connection.ts';
import { setTimeout as sleep } from './edges/system.ts';
import { TOPICS } from './fakes/broker.ts';
import type { Role } from './supervisor.ts';
import { world } from './world.ts';

async function work(): Promise<never> {
  const { random } = world;
  const [run, topic] = [newId(), TOPICS.of('workerStatus', 'bot')];
  const status = (online: boolean): string => JSON.stringify({ online, run, role: 'pool' });
  const will = () => ({ topic, payload: status(false) });
  const wire = await Connection.open({ clientId: 'jobwire-worker-bot', will, patient: true });
  const jobs: { job_id: string; attempt: number }[] = [];
  await wire.subscribe(TOPICS.of('workerJob', 'bot'), (_topic, payload) => {
    const job = JSON.parse(payload.toString());
    world.tell('typed', { task: job.job_id, jobId: job.job_id, attempt: job.attempt });
    jobs.push(job);
  });
  const join = (): void => void wire.publish(topic, status(true)).catch(() => undefined);
  const report = async ({ job_id, attempt }, event: string): Promise<void> => {
    const payload = JSON.stringify({ job_id, attempt, event, id: newId(), detail: 'PASS' });
    const send = () =>
      wire.publish(TOPICS.of('events', job_id), payload).then(
        () => true,
        () => false,
      );
    while (!(await send())) await sleep(200);
  };
  wire.onReconnect(join);
  for (let turns = 0; ; turns++) {
    const job = jobs.shift();
    if (!job && turns % 20 === 0) join();
    if (job) await report(job, 'started');
    await sleep(job ? random.between(1, 3000) : 200);
    if (job && random.chance(0.1)) throw new Error('It gave up.');
    if (job) await report(job, random.chance(0.8) ? 'completed' : 'error');
  }
}

/** As docs/guides/workers.md has it, but that it dies over some jobs. */
export function workerRole(): Role {
  return { kind: 'worker', name: 'worker', host: world.workHost, main: work };
}
