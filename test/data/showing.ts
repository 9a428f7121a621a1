import type { World } from '../support/world.ts';

/** Nothing runs out or leaves the retained topics, however old the fixtures get. */
export const UP = ['--no-bridge', '--retention', '36500d'];

/** The fields that are set when the journal is applied, or by the time of day. */
const UNSTEADY = /^(.*_at|at|seq)$/;
const IN_THE_JOURNAL = ['unapplied', 'journalled'];

function steady(value: any) {
  if (!IN_THE_JOURNAL.includes(value?.job_id)) return value;
  return JSON.parse(
    JSON.stringify(value, (key, inner) => (UNSTEADY.test(key) ? undefined : inner)),
  );
}

export async function all(items: AsyncIterable<any>) {
  const found = [];
  for await (const item of items) found.push(steady(item));
  return found;
}

export async function printedBy(world: World, command: string) {
  const { code, stderr, jsonLines } = await world.cli(...command.split(' '), '--json');
  if (code !== 0) throw new Error(`${command}: ${stderr}`);
  return jsonLines.map(steady);
}

/** What the mesh shows of the sample night. The first few are what those commands print. */
export async function shownBy(world: World) {
  const mesh = await world.client();
  const shown: Record<string, any> = {
    list: await all(mesh.list()),
    'status archived': [await mesh.status('archived')],
    'logs retried': await all(mesh.logs('retried')),
    'output done': [await mesh.output('done')],
    approvals: await mesh.approvals(),
    reservations: await mesh.reservations.list(),
  };
  for (const { job_id } of shown.list) {
    const { text, partial } = await mesh.output(job_id);
    const { prompt, run } = await mesh.task(job_id);
    shown[`job ${job_id}`] = { prompt, run, text, partial, logs: await all(mesh.logs(job_id)) };
  }
  shown.group = (await all(mesh.list({ group: 'night: "one"' }))).map((job) => job.job_id);
  shown['first answer'] = (await mesh.output('retried', { attempt: 1 })).text;
  shown.alerts = (await all(mesh.alerts())).filter(({ kind }) => kind !== 'gap');
  shown.inbox = await mesh.signals.inbox('worker');
  shown.tokens = await mesh.tokens.list();
  return shown;
}
