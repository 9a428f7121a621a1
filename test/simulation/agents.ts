import { ask } from '../../client/ask.ts';
import { emit } from '../../client/reports/emit.ts';
import type { ReportEvent } from '../../protocol/basics.ts';
import { JobwireError } from '../../protocol/errors.ts';
import { setTimeout as sleep } from './edges/system.ts';
import type { Terminal } from './fakes/terminal.ts';
import { Process } from './scheduler.ts';
import { world } from './world.ts';

export const IDLE_MS = 1500;

export interface Assigned {
  /** The prompt's first word, which is the same however often it is submitted. */
  readonly task: string;
  readonly jobId: string;
  readonly attempt: number;
}

/** The agents that have not finished their scripts. */
export const atWork = new Set<Process>();

class Agent {
  readonly #assigned: Assigned;
  readonly #terminal: Terminal | undefined;

  constructor(assigned: Assigned, terminal: Terminal | undefined) {
    this.#assigned = assigned;
    this.#terminal = terminal;
  }

  async report(event: ReportEvent): Promise<void> {
    const { jobId, attempt } = this.#assigned;
    // A reviewer's answer is its verdict.
    const detail = world.random.pick(['PASS', 'FAIL']);
    try {
      const { id, via } = await emit({ jobId, attempt, event, detail });
      world.trace?.(`emitted ${event} ${id} by the ${via}`);
      world.tell('emitted', { id, job_id: jobId, event }, via);
    } catch (error) {
      if (!(error instanceof JobwireError)) throw error;
      world.trace?.(`could not emit ${event}`);
    }
  }

  finish(): Promise<void> {
    return this.report(world.random.chance(0.8) ? 'completed' : 'error');
  }

  /** Busy in its pane, with new output now and then. */
  async work(durationMs: number): Promise<void> {
    const terminal = this.#terminal;
    if (terminal) terminal.busy = world.process;
    for (let leftMs = durationMs; leftMs > 0; leftMs -= 500) {
      await sleep(Math.min(500, leftMs));
      if (terminal?.busy !== world.process) continue;
      terminal.print();
      world.tell('printed', this.#assigned);
    }
    if (terminal?.busy === world.process) terminal.busy = undefined;
  }

  /** At its prompt, with nothing but reports to show for its life. */
  async workUnseen(): Promise<void> {
    await this.report('started');
    for (let left = world.random.between(1, 3); left > 0; left--) {
      await sleep(world.random.between(0.3 * IDLE_MS, 0.95 * IDLE_MS));
      await this.report('progress');
    }
    await this.finish();
  }

  /** Waits for a person's leave. */
  async ask(): Promise<void> {
    const { jobId, attempt } = this.#assigned;
    await ask({ jobId, attempt, detail: 'May I?', expiresMs: 2500 }).catch((error) => {
      if (!(error instanceof JobwireError)) throw error;
    });
  }

  exit(): void {
    this.#terminal?.exit(137);
  }
}

const SCRIPTS = {
  async quick(agent: Agent) {
    await agent.report('started');
    await agent.work(world.random.between(1, 700));
    await agent.finish();
    if (world.random.chance(0.3)) await agent.finish();
  },
  async slow(agent: Agent) {
    await agent.work(world.random.between(IDLE_MS, 2 * IDLE_MS));
    await sleep(world.random.between(1, 0.9 * IDLE_MS));
    await agent.finish();
  },
  unseen: (agent: Agent) => agent.workUnseen(),
  'spool-only'(agent: Agent) {
    world.process.sandboxed = true;
    return agent.workUnseen();
  },
  silent: (agent: Agent) => agent.work(world.random.between(0, 1500)),
  async late(agent: Agent) {
    world.process.sandboxed = world.random.chance(0.3);
    await agent.report('started');
    await sleep(IDLE_MS + world.random.between(-50, world.random.pick([100, 1000, 2000])));
    const sign = world.random.pick(['report', 'report', 'output', 'none', 'none']);
    if (sign === 'report') await agent.report('progress');
    if (sign === 'output') await agent.work(1000);
    await agent.finish();
  },
  async dying(agent: Agent) {
    await agent.work(world.random.between(1, 1000));
    world.process.sandboxed = true;
    if (world.random.chance(0.3)) await agent.finish();
    agent.exit();
  },
};

export function startAgent(assigned: Assigned, terminal?: Terminal): void {
  const script = world.random.pick([...Object.keys(SCRIPTS), 'quick', 'quick', 'late', 'late']);
  const process = new Process(`${assigned.task}-agent`, world.workHost);
  process.cwd = terminal?.folder ?? process.cwd;
  terminal?.agents.add(process);
  atWork.add(process);
  process.onExit.add(() => atWork.delete(process));
  world.scheduler.after(world.random.between(0, 50), process, async () => {
    world.trace?.(`begins attempt ${assigned.attempt} of ${assigned.jobId}, and is ${script}`);
    const agent = new Agent(assigned, terminal);
    if (world.random.chance(0.9)) world.repository.edit(assigned.jobId);
    if (world.features.has('approvals') && world.random.chance(0.5)) await agent.ask();
    await SCRIPTS[script](agent);
    atWork.delete(process);
  });
}

/** J15: somebody who has not had the prompt says that the job has started. */
export function reportTooEarly(assigned: Assigned): void {
  const process = new Process('stray', world.workHost);
  world.scheduler.after(0, process, () => void new Agent(assigned, undefined).report('started'));
}
