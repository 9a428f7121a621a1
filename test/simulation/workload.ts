import { Mesh } from '../../client/mesh.ts';
import { openSession } from '../../client/session.ts';
import type { SubmitOptions } from '../../client/submit.ts';
import type { JobState } from '../../protocol/state.ts';
import { startAgent } from './agents.ts';
import { FILES_OF } from './checkers/reservations.ts';
import { setTimeout as sleep } from './edges/system.ts';
import type { Terminal } from './fakes/terminal.ts';
import type { Supervisor } from './supervisor.ts';
import { world } from './world.ts';

const PATHS = Object.keys(FILES_OF);
const REFUSALS = /^(CONFLICT|RESERVATION_|RELEASE_)/;

/** A refusal is an answer. Anything else ends the client, which then starts over with its keys. */
function unlessRefused<Result>(request: Promise<Result>): Promise<Result | undefined> {
  return request.catch((error) => {
    if (error.code === 'UNKNOWN_JOB') world.violate('nothing-lost', error.message);
    else if (!REFUSALS.test(error.code)) throw error;
    world.trace?.(`is refused: ${error.message}`);
    return undefined;
  });
}

function startClient(
  supervisor: Supervisor,
  name: string,
  delayMs: number,
  script: (mesh: Mesh) => Promise<unknown>,
): void {
  const main = async (): Promise<void> => void (await script(new Mesh(await openSession({}))));
  supervisor.start({ kind: 'client', name, host: world.workHost, main }, delayMs);
}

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

/** Submits one job, and perhaps decides, retries or waits for it. */
function planTask(supervisor: Supervisor, task: string, options: Partial<SubmitOptions>): void {
  const { random } = world;
  const decision = random.pick(['cancel', 'resolve', 'none', 'none', 'none', 'none']);
  const decideAfterMs = random.between(1, 3000);
  const [retries, repeats, final] = [0.25, 0.2, 0.3].map((share) => random.chance(share));
  const handedOver = new Set<number>();
  const handOver = ({ job_id: jobId, attempt }: JobState): void => {
    if (options.agentSession || options.reserve || handedOver.has(attempt)) return;
    handedOver.add(attempt);
    startAgent({ task, jobId, attempt });
  };
  let waiters = random.pick([0, 0, 1, 2]);
  startClient(supervisor, task, random.between(0, 1500), async (mesh) => {
    const submit = () => command(task, mesh.submit({ ...options, prompt: task, key: task }));
    const submitted = (await submit()) as JobState;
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

/** An agent that reserves paths by hand. */
function planReserver(supervisor: Supervisor, as: string): void {
  const { random } = world;
  const rounds = Array.from({ length: random.between(1, 3) }, (_, round) => ({
    paths: [random.pick(PATHS)],
    ttlMs: random.between(500, 4000),
    takeoverStale: random.chance(0.6),
    holdMs: random.between(1, 2000),
    releases: random.chance(0.5),
    key: `${as} ${round}`,
  }));
  startClient(supervisor, as, random.between(0, 1500), async ({ reservations }) => {
    for (const { paths, holdMs, releases, key, ...terms } of rounds) {
      const granted = await unlessRefused(reservations.reserve(paths, { as, key, ...terms }));
      world.count(granted ? 'reservation granted' : 'reservation refused');
      if (granted) world.tell('granted', granted);
      await sleep(holdMs);
      if (releases) await unlessRefused(reservations.release(paths, { as, key: `${key} end` }));
    }
  });
}

export function planWork(supervisor: Supervisor, terminals: readonly Terminal[]): void {
  const { random } = world;
  const reserving = random.chance(0.3);
  for (let left = random.pick([1, 2, 2, 2, 3]); left > 0; left--) {
    const inPane = random.chance(0.8);
    planTask(supervisor, `task${left}`, {
      agentSession: inPane ? random.pick(terminals).target : undefined,
      workdir: inPane || random.chance(0.6) ? undefined : null,
      reserve: inPane && reserving && random.chance(0.6) ? [random.pick(PATHS)] : undefined,
      nudge: inPane && random.chance(0.1),
      timeoutMs: random.chance(0.15) ? 2500 : undefined,
    });
  }
  if (reserving) for (const name of ['north', 'south']) planReserver(supervisor, name);
}
