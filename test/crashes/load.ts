import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { emit, type JobState, type Mesh, type SubmitOptions } from '../../index.ts';
import { until } from '../support/processes.ts';
import type { ScriptedAgent } from '../support/scripted-agent.ts';
import type { World } from '../support/world.ts';
import { type Reporter, reporter } from './reporter.ts';

/** Shorter than a long stop, so a mesh that counted the stop would close live jobs. */
export const IDLE_MS = 3000;
const PATIENCE_MS = 120_000;
const DOUBT_MS = 4000;
const REPORTS_PER_JOB = 150;
const BURST = 25;

/** What the world outside the mesh knows of a job. */
export interface Known {
  id: string;
  /** Reports that got a PUBACK, or that `emit` said it had saved. */
  promised: string[];
  /** When its agent showed life, whether or not that got through. */
  lifeAtMs: number[];
  /** The statuses that it may end with. */
  endings: string[];
  /** Final states that waiters and cancels were given. */
  told: JobState[];
}

/** A command that the mesh did not answer is repeated with its key, as its error advises. */
async function insist<Result>(send: (options: { key: string }) => Promise<Result>) {
  for (const key = randomUUID(); ; await sleep(100, undefined, { ref: false })) {
    try {
      return await send({ key });
    } catch (error) {
      if (error.code !== 'MESH_UNREACHABLE') throw error;
    }
  }
}

function unless(code: string) {
  return (error) => {
    if (error.code !== code) throw error;
  };
}

/** Keeps a mesh busy with every kind of client, and notes what each was told. */
export class Load {
  readonly jobs: Known[] = [];
  readonly agents: ScriptedAgent[] = [];
  /** Every state that a subscriber heard as it happened. */
  readonly heard: JobState[] = [];
  /** Each try for the one contested path: who thought they held it, and who the mesh listed. */
  readonly wishes: {
    as: string;
    granted: boolean;
    holders: string[];
    listed: (string | null)[];
  }[] = [];
  readonly failures: unknown[] = [];
  acknowledged = 0;
  readonly #world: World;
  readonly #mesh: Mesh;
  readonly #work: Promise<unknown>[] = [];
  readonly #bursts = new Set<() => void>();
  readonly #holders = new Set<string>();
  #stopping = false;

  constructor(world: World, mesh: Mesh) {
    this.#world = world;
    this.#mesh = mesh;
    world.defer(() => (this.#stopping = true));
  }

  async start(panes: number) {
    const world = this.#world;
    const listener = await world.mqtt({ reconnectPeriod: 100 });
    listener.on('message', (_topic, payload) => this.heard.push(JSON.parse(`${payload}`)));
    await listener.subscribeAsync('jobwire/jobs/+/state', { qos: 1 });
    const walled = await world.proxy();
    walled.cut();
    for (const n of [0, 1]) {
      const report = await reporter(world);
      this.#repeat(() => this.#publish(report));
      this.#repeat(() => this.#contend(`member${n}`));
    }
    for (let n = 0; n < panes; n++) {
      const url = n % 2 === 0 ? world.url : `mqtt://127.0.0.1:${walled.port}`;
      const agent = await world.tmuxAgent(`pane${n}`, 'codex');
      agent.onMessage = (text) => {
        // D4 repeats the submit key while a slow pane still shows the text. Real agents ignore it.
        if (text === '') return agent.messages.pop();
        // No busy marker, so that only its reports keep a job open.
        return agent.answer(`• Task ${agent.messages.length} runs in the background.`);
      };
      this.agents.push(agent);
      this.#repeat((round) => this.#prompt(agent, `tmux:pane${n}`, url, round));
    }
    this.#repeat((round) => this.#raceCancel(round));
    this.#repeat(() => this.#abandon());
    await until(() => this.jobs.filter(({ promised }) => promised.length > 1).length >= panes + 2);
    return this;
  }

  burst() {
    for (const send of this.#bursts) send();
  }

  /** Resolves when every client has seen its last job to the end. */
  async finish() {
    this.#stopping = true;
    const late = sleep(PATIENCE_MS, undefined, { ref: false });
    await Promise.race([Promise.all(this.#work), late]);
  }

  #repeat(work: (round: number) => Promise<unknown>) {
    const loop = async () => {
      for (let round = 0; !this.#stopping; round++) await work(round);
    };
    this.#work.push(loop().catch((error) => this.failures.push(error)));
  }

  async #submit(endings: string[], options: Partial<SubmitOptions>) {
    const all = { prompt: 'Do the work', workdir: null, ...options };
    const { job_id: id } = await insist((key) => this.#mesh.submit({ ...all, ...key }));
    const job: Known = { id, promised: [], lifeAtMs: [], endings, told: [] };
    this.jobs.push(job);
    return job;
  }

  async #wait(job: Known) {
    job.told.push(await this.#mesh.wait(job.id, { final: true }));
  }

  async #cancel(job: Known) {
    const state = await insist((key) => this.#mesh.cancel(job.id, key)).catch(unless('CONFLICT'));
    if (state) job.told.push(state);
  }

  /** Its jobs have no spool, so only the journal keeps their reports. */
  async #publish(report: Reporter) {
    const job = await this.#submit(['completed'], { idleTimeoutMs: IDLE_MS });
    const waited = this.#wait(job);
    const sent: Promise<unknown>[] = [];
    const send = (event: string) => {
      const id = `r${sent.length}`;
      job.lifeAtMs.push(Date.now());
      const acknowledged = report(job.id, { event, id });
      sent.push(acknowledged.then(() => [job.promised.push(id), this.acknowledged++]));
    };
    const burst = () => Array.from({ length: BURST }, () => send('progress'));
    this.#bursts.add(burst);
    for (; sent.length < REPORTS_PER_JOB && !this.#stopping; await sleep(60)) send('progress');
    this.#bursts.delete(burst);
    send('completed');
    await Promise.all([...sent, waited]);
  }

  /** An agent that gets its prompt in a pane. With a `url` that is cut it has only its spool. */
  async #prompt(agent: ScriptedAgent, agentSession: string, url: string, round: number) {
    const { workdir, home } = this.#world;
    const options = { agentSession, agent: 'codex', workdir, idleTimeoutMs: IDLE_MS };
    const job = await this.#submit(['completed'], options);
    if (!(await this.#arrives(job, agent))) return this.#cancel(job);
    const pending: Promise<unknown>[] = [];
    const showLife = async () => {
      job.lifeAtMs.push(Date.now());
      const emitted = emit({ jobId: job.id, event: 'progress', workdir, url, home });
      pending.push(emitted.then(({ id }) => job.promised.push(id)));
      await sleep(300);
    };
    for (let step = 0; step < (round % 4 === 0 ? 25 : 2) && !this.#stopping; step++)
      await showLife();
    const command = agent.command('completed').replace(this.#world.url, url);
    const ran = this.#world.shell(`${command} --json`);
    // On a busy machine the command may take longer to start than the idle limit.
    while (!(await Promise.race([ran, showLife()])));
    job.promised.push((await ran).json.id);
    await Promise.all(pending);
    // Only now, because a waiter would collect the spool in the bridge's place.
    await this.#wait(job);
  }

  /** D1: a bridge that dies between its marker and the paste leaves a doubt, not a second try. */
  async #arrives(job: Known, agent: ScriptedAgent) {
    const arrived = () => agent.messages.at(-1)?.includes(job.id);
    const inDoubt = async () => {
      for await (const { note } of this.#mesh.logs(job.id))
        if (note?.startsWith('prompt: sent (by an earlier start'))
          return !agent.received.includes(job.id);
      return false;
    };
    // The delivery grace would tell, but in a storm the registry witnesses very little time.
    for (let calmMs = 0; calmMs < PATIENCE_MS / 2; calmMs += this.#stopping ? DOUBT_MS : 0) {
      if (await until(arrived, DOUBT_MS).catch(() => false)) return true;
      // An orphaned bridge may yet paste the prompt that was given up before this one.
      if (!agent.composer.includes(job.id)) agent.set({ composer: '' });
      if (!(await inDoubt().catch(() => false))) continue;
      job.endings = ['cancelled'];
      break;
    }
    return false;
  }

  /** Either may win. The job holds a path, which its end must free. */
  async #raceCancel(round: number) {
    const job = await this.#submit(['cancelled', 'completed'], { reserve: ['/crashes/job'] });
    const complete = async () => {
      const emitted = await this.#mesh.emit({ jobId: job.id, event: 'completed' }).catch(() => {});
      if (emitted) job.promised.push(emitted.id);
    };
    const cancel = sleep(round % 4).then(() => this.#cancel(job));
    await Promise.all([this.#wait(job), cancel, sleep(2).then(complete), sleep(400)]);
  }

  /** Nobody reports, so only the registry's clocks can end it. */
  async #abandon() {
    const job = await this.#submit(['timed_out'], { idleTimeoutMs: 200, reconcileWindowMs: 200 });
    await Promise.all([this.#wait(job), sleep(1500)]);
  }

  async #contend(as: string) {
    const { reservations } = this.#mesh;
    const paths = ['/crashes/shared'];
    await sleep(200);
    const granted = await insist((key) => reservations.reserve(paths, { as, ...key })).catch(
      unless('RESERVATION_CONFLICT'),
    );
    if (granted) this.#holders.add(as);
    const holders = [...this.#holders];
    await sleep(200);
    const all = await reservations.list({ patient: true });
    const listed = all.filter(({ job_id }) => job_id === null).map(({ owner }) => owner);
    this.wishes.push({ as, granted: !!granted, holders, listed });
    if (!this.#holders.delete(as)) return;
    await insist((key) => reservations.release(paths, { as, ...key }));
  }
}
