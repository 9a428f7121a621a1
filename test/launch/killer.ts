import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFailed } from 'vitest';
import { signalIfThere } from '../../client/processes/sweep.ts';
import type { JobState } from '../../index.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { Random } from '../simulation/random.ts';
import type { Running } from '../support/processes.ts';
import type { Crew } from './crew.ts';

/** `npm run kills` sets more, and a new seed. */
export const KILLS = Number(process.env.KILLS ?? 8);
export const SEED = Number(process.env.KILLS_SEED ?? 1);

/** Kills the parts of a night at random moments, and starts the mesh again. */
export class Killer {
  readonly random = new Random(SEED);
  readonly counts: Record<string, number> = {};
  readonly #crew: Crew;
  #mesh: Running | undefined;

  constructor(crew: Crew) {
    this.#crew = crew;
    onTestFailed(() => console.log(`Seed ${SEED}: ${JSON.stringify(this.counts)}`));
  }

  async up() {
    this.#mesh = await this.#crew.world.up();
  }

  /** Each gives the ids of what it would kill just now. */
  victims: Record<string, () => number[] | Promise<number[]>> = {
    mesh: () => [this.#mesh?.child.pid ?? 0],
    bridge: () => {
      const pid = this.#mesh?.child.pid;
      return (
        readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g)?.map(Number) ?? []
      );
    },
    agent: () => {
      const all = this.#crew
        .processes()
        .filter(({ command }) => /pane-agent|\.sh /.test(command) || command.includes('runner'))
        // Without the shell that does its work an agent lives on in silence, and is rightly left alone (S3).
        .filter(({ command }) => !command.startsWith('/bin/sh -c started()'));
      return all.length > 0 ? [this.random.pick(all).pid] : [];
    },
    tmux: async () => [
      Number(await this.#crew.world.tmux('display-message', '-p', '#{pid}').catch(() => 0)),
    ],
  };

  async freezeOne(longestMs: number) {
    const name = this.random.pick(['mesh', 'bridge']);
    const pids = await this.victims[name]();
    for (const pid of pids) signalIfThere(pid, 'SIGSTOP');
    await sleep(this.random.between(100, longestMs));
    for (const pid of pids) signalIfThere(pid, 'SIGCONT');
    this.counts[`frozen ${name}`] = (this.counts[`frozen ${name}`] ?? 0) + pids.length;
  }

  /** Only a kill that finds its victim counts. */
  async killOne(longestPauseMs: number) {
    for (;;) {
      await sleep(this.random.between(0, longestPauseMs));
      const name = this.random.pick(Object.keys(this.victims));
      const pids = (await this.victims[name]()).filter((pid) => pid > 0);
      if (pids.length === 0) continue;
      for (const pid of pids) this.#crew.kill(pid);
      this.counts[name] = (this.counts[name] ?? 0) + 1;
      if (name !== 'mesh') return;
      await this.#mesh?.done;
      return this.up();
    }
  }

  /**
   * The outcome of each job, waited for in turn because they have piled up. A bridge that dies
   * between its marker and the paste leaves a doubt (D1). That job is retried, as a person would.
   */
  async outcomes(ids: string[]) {
    const states = [];
    for (const id of ids) {
      let state = await this.#outcomeAfter(id, 0);
      if (await this.#wasLeftUntyped(state)) {
        await (await this.#crew.world.client()).retry(id);
        this.counts.untyped = (this.counts.untyped ?? 0) + 1;
        state = await this.#outcomeAfter(id, state.attempt);
      }
      states.push(state);
    }
    return states;
  }

  #outcomeAfter(id: string, earlier: number) {
    return this.#crew.waitUntil(id, ({ attempt, status }) => attempt > earlier && !isOpen(status));
  }

  async #wasLeftUntyped({ job_id, status, attempt }: JobState) {
    if (status !== 'undelivered') return false;
    const { stdout } = await this.#crew.world.cli('logs', job_id);
    const arrived = this.#crew.events('prompt', job_id).some((one) => one.attempt === `${attempt}`);
    return !arrived && stdout.includes('prompt: sent (by an earlier start');
  }
}
