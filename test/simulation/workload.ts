import { Runner } from '../../agents-bridge/headless/runner.ts';
import type { Mesh } from '../../client/mesh.ts';
import type { Session } from '../../client/session.ts';
import { submitJob } from '../../client/submit.ts';
import type { JobState } from '../../protocol/state.ts';
import { startAgent } from './agents.ts';
import { startClient, unlessRefused } from './clients.ts';
import { setTimeout as sleep } from './edges/system.ts';
import { drawKind, drawOptions } from './options.ts';
import type { Supervisor } from './supervisor.ts';
import { world } from './world.ts';

async function wait(mesh: Mesh, jobId: string, final: boolean): Promise<JobState | undefined> {
  const waiter = { jobId, name: world.process.name };
  world.tell('waitBegan', waiter);
  const onState = (state: JobState): void => world.tell('waitHeard', waiter, state);
  const state = await unlessRefused(mesh.wait(jobId, { final, onState }));
  if (state) world.tell('waitEnded', waiter, state);
  return state;
}

async function command(key: string, request: Promise<JobState>): Promise<JobState | undefined> {
  const state = await unlessRefused(request);
  if (state) world.tell('answered', key, state);
  return state;
}

const RUN = { argv: ['command'], format: 'scripted', retries: 1, accept_partial: false };

/** As `jobwire run` does. Of two runners of one attempt, only one gets to start the command. */
async function runHere(mesh: Mesh, session: Session, state: JobState): Promise<void> {
  const task = await unlessRefused(mesh.task(state.job_id));
  if (!task?.run) return;
  const parts = { session, run: task.run, limits: task.limits, tell: () => undefined };
  await unlessRefused(new Runner(parts as never, state).run());
}

/** Submits one job, and perhaps decides, retries or waits for it. `ids` has each task's job. */
function planTask(
  supervisor: Supervisor,
  task: string,
  targets: readonly string[],
  ids: Map<string, string | null>,
  follows: string | undefined,
): void {
  const { random } = world;
  const kind = drawKind();
  const options = drawOptions(task, kind, targets);
  const decision = random.pick(['cancel', 'resolve', 'none', 'none', 'none', 'none']);
  const decideAfterMs = random.between(1, options.land ? 5000 : 3000);
  const [retries, repeats, final] = [0.25, 0.2, 0.3].map((share) => random.chance(share));
  const handedOver = new Set<string>();
  const handOver = (state: JobState): void => {
    const { job_id: jobId, attempt } = state;
    if ((kind !== 'handed' && kind !== 'run') || handedOver.has(`${jobId} ${attempt}`)) return;
    handedOver.add(`${jobId} ${attempt}`);
    startClient(supervisor, `${task}-${kind}`, 0, async (mesh, session) => {
      if (kind === 'run') return runHere(mesh, session, state);
      const isFree = ({ status, reason }: JobState): boolean => status !== 'pending' || !reason;
      const now = await unlessRefused(mesh.waitUntil(jobId, isFree));
      if (now?.attempt === attempt && now.status === 'pending')
        startAgent({ task, jobId, attempt });
    });
  };
  let waiters = random.pick([0, 0, 1, 2]);
  startClient(supervisor, task, random.between(0, 1500), async (mesh, { requests }) => {
    while (follows && !ids.has(follows)) await sleep(200);
    const after = [ids.get(follows) ?? []].flat();
    const job = { ...options, after, prompt: task, key: task };
    const submit = () => command(task, submitJob(requests, job, kind === 'run' ? RUN : undefined));
    const submitted = await submit();
    if (!ids.has(task)) ids.set(task, submitted?.job_id ?? null);
    if (!submitted) return;
    const jobId = submitted.job_id;
    handOver(submitted);
    for (; waiters > 0; waiters--) {
      const sitsOut = random.chance(0.5);
      const delayMs = random.between(0, random.pick([50, 5000]));
      startClient(supervisor, `${task}-waiter`, delayMs, (own) => wait(own, jobId, sitsOut));
    }
    if (repeats) await submit();
    if (decision !== 'none') {
      const key = `${task} ${decision}`;
      await sleep(decideAfterMs);
      if (decision === 'cancel') await command(key, mesh.cancel(jobId, { key }));
      else await command(key, mesh.resolve(jobId, 'completed', { key }));
    }
    if (!retries) return;
    await wait(mesh, jobId, final);
    const retried = await command(`${task} retry`, mesh.retry(jobId, { key: `${task} retry` }));
    if (retried) handOver(retried);
    await wait(mesh, jobId, true);
  });
}

/** A plan's jobs take turns. What is left when it halts, or when its user has had enough, is cancelled. */
function planNight(supervisor: Supervisor, targets: readonly string[]): void {
  const { random } = world;
  const jobs = ['p1', 'p2', 'p3'].slice(0, random.between(2, 3)).map((id, at) => ({
    ...drawOptions(id, random.pick(['start', 'headless', 'headless']), targets),
    ...{ type: undefined, reviewerSession: undefined, maxRounds: undefined },
    ...{ id, prompt: id, after: at > 0 && random.chance(0.4) ? ['p1'] : [] },
  }));
  const parallel = random.between(1, 3);
  const patienceMs = random.chance(0.25) ? random.between(1, 5000) : undefined;
  startClient(supervisor, 'plan', random.between(0, 1500), async ({ groups }) => {
    await groups.submit('night', '/project', jobs, { parallel });
    await (patienceMs ? sleep(patienceMs) : unlessRefused(groups.wait('night')));
    await groups.cancel('night').catch((error) => {
      if (error.code !== 'UNKNOWN_JOB') throw error;
    });
  });
}

export function planWork(supervisor: Supervisor, targets: readonly string[]): void {
  const { random, features } = world;
  const ids = new Map<string, string | null>();
  const count = random.pick(features.has('plan') ? [1, 1, 2] : [1, 2, 2, 2, 3]);
  for (let at = 1; at <= count; at++) {
    const follows =
      at > 1 && features.has('after') ? `task${random.between(1, at - 1)}` : undefined;
    planTask(supervisor, `task${at}`, targets, ids, follows);
  }
  if (features.has('plan')) planNight(supervisor, targets);
}
