import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { readProcessTable } from '../../client/processes/process-table.ts';
import { type Observation, type Order, observationsFor } from '../../protocol/bridge.ts';
import { hasCode, orUndefined } from '../../protocol/errors.ts';
import { type Standing, standingSchema } from '../../protocol/launches.ts';
import { decode } from '../../protocol/messages.ts';
import type { Duty, DutyNews, DutyParts } from '../duty.ts';
import type { Pane } from '../panes/multiplexer.ts';
import type { Started } from '../panes/panes.ts';
import { fetchPrompt } from '../prompt.ts';
import { LaunchFolder } from './folder.ts';
import { JobLaunch, type LaunchId } from './job-launch.ts';
import { Launch } from './launch.ts';
import { StandingAgent } from './standing.ts';
import { type StarterOptions, type StartRequest, start } from './starter.ts';

const WARMING_UP_AT_ONCE = 4 * availableParallelism();
/** Without /proc, each reading of the processes starts a `ps`. */
const PROCESSES_MS = process.platform === 'linux' ? 250 : 2000;
const ASK_MS = 2000;
/** A folder is called JOB+RANK+NUMBER, or NAME+REVISION for a standing agent. */
const SEPARATOR = '+';

export interface LauncherOptions extends StarterOptions {
  /** Where this bridge keeps its launches. */
  readonly folder: string;
  readonly maxAgents: number;
  /** Why it may start no agent, if it may not (S7). Those of an earlier start are still followed and stopped. */
  readonly forbidden: string | undefined;
}

/** S1 to S6 on a bridge: starts the agents that are ordered, at the machine's pace, and follows them. */
export class Launcher implements Duty {
  private readonly ofJobs = new Map<string, JobLaunch>();
  private readonly standing = new Map<string, StandingAgent>();
  /** Undefined until the registry has said, so that none is stopped on a guess. */
  private wanted: Standing | undefined;
  private processesAtMs = -Infinity;

  constructor(
    private readonly options: LauncherOptions,
    private readonly parts: DutyParts,
  ) {
    for (const key of orUndefined(() => readdirSync(options.folder)) ?? []) {
      const [name = '', first, number] = key.split(SEPARATOR);
      if (number) this.ofJob(key, { job_id: name, rank: Number(first), number: Number(number) });
      else if (first) this.standingAgent(name, Number(first));
    }
    const { connection, name, wake } = parts;
    void connection.subscribe(connection.topics.of('standing', name), (_topic, payload) => {
      const list =
        payload.length === 0 ? { value: { agents: [] } } : decode(standingSchema, payload);
      if ('value' in list) this.wanted = list.value;
      wake();
    });
  }

  get isPressing(): boolean {
    return this.launches().some(
      (launch) => launch.isLive && !launch.wasReady && !launch.isHeadless,
    );
  }

  startedIn({ pid }: Pane): Started | undefined {
    const launch = this.launches().find((one) => one.owns(pid));
    const kind = launch?.about?.kind;
    const standing = [...this.standing.values()].find((agent) => agent.launch === launch)?.name;
    return kind ? { kind, standing, wasReady: launch.wasReady } : undefined;
  }

  repeatAll(): void {
    for (const one of [...this.ofJobs.values(), ...this.standing.values()]) one.repeatAll();
  }

  carryOut(orders: readonly Order[]): DutyNews {
    const isDue =
      this.launches().length > 0 && performance.now() - this.processesAtMs >= PROCESSES_MS;
    if (isDue) this.processesAtMs = performance.now();
    const table = isDue ? readProcessTable() : null;
    for (const launch of this.launches()) launch.follow(table);
    this.keepStandingAgents();
    const unordered = new Map(this.ofJobs);
    const items = orders.flatMap((order): Observation[] => {
      const { job_id, rank, launch } = order;
      if (!launch) return [];
      const key = [job_id, rank, launch.number].join(SEPARATOR);
      const own = this.ofJob(key, { job_id, rank, number: launch.number }, launch.up);
      unordered.delete(key);
      if (!launch.wanted) own.dismiss(order);
      else if (own.launch.needsStart && this.hasRoom)
        this.begin(own.launch, () => this.requestFor(order, own));
      const news = own.news(order, launch, this.isFull ? this.options.maxAgents : null);
      return observationsFor(order, news);
    });
    for (const [key, own] of unordered) this.clearAway(key, own);
    return { items, standing: [...this.standing.values()].flatMap((agent) => agent.news()) };
  }

  private launches(): Launch[] {
    return [...this.ofJobs.values(), ...this.standing.values()].map(({ launch }) => launch);
  }

  private get isFull(): boolean {
    return this.launches().filter((launch) => launch.isLive).length >= this.options.maxAgents;
  }

  private get hasRoom(): boolean {
    return (
      !this.isFull &&
      this.launches().filter((launch) => launch.isWarmingUp).length < WARMING_UP_AT_ONCE
    );
  }

  private newLaunch(key: string, hasRun?: boolean): Launch {
    const { panes, lookAgain, wake } = this.parts;
    const parts = { paneOf: (pid: number) => panes.withProcess(pid), lookAgain, wake };
    return new Launch(new LaunchFolder(join(this.options.folder, key)), parts, hasRun);
  }

  private ofJob(key: string, id: LaunchId, hasRun?: boolean): JobLaunch {
    let own = this.ofJobs.get(key);
    if (!own) {
      const launch = this.newLaunch(key, hasRun);
      own = new JobLaunch(id, launch, this.parts.collector.watch(launch.folder.path, id.job_id));
      this.ofJobs.set(key, own);
    }
    return own;
  }

  private standingAgent(name: string, revision: number): void {
    const key = [name, revision].join(SEPARATOR);
    if (!this.standing.has(key))
      this.standing.set(key, new StandingAgent(name, revision, () => this.newLaunch(key)));
  }

  private begin(launch: Launch, request: () => Promise<StartRequest>): void {
    if (launch.isResting) return;
    const { address, topics } = this.parts.connection;
    launch.begin(async () => {
      if (this.options.forbidden) throw new Error(this.options.forbidden);
      const own = await request();
      const variables = {
        ...own.variables,
        JOBWIRE_URL: address.url,
        JOBWIRE_PREFIX: topics.prefix,
      };
      await start(launch.folder, { ...own, variables }, this.options);
    });
  }

  private async requestFor(order: Order, { id, launch }: JobLaunch): Promise<StartRequest> {
    const { job_id, attempt } = order;
    const { requests } = this.parts;
    const plan = await requests.query('launch', id);
    const prompt = await fetchPrompt(
      async (input) =>
        input === undefined
          ? plan.prompt
          : (await requests.query('launch', { ...id, input })).prompt,
      order,
    );
    const name = `jobwire-${job_id}-${launch.folder.runId.slice(0, 4).toLowerCase()}`;
    return {
      plan,
      prompt,
      jobId: job_id,
      name,
      variables: {
        JOBWIRE_JOB: job_id,
        JOBWIRE_ATTEMPT: String(attempt),
        JOBWIRE_WORKDIR: plan.workdir,
      },
    };
  }

  private keepStandingAgents(): void {
    if (!this.wanted) return;
    for (const { name, revision } of this.wanted.agents) this.standingAgent(name, revision);
    const all = [...this.standing.values()];
    for (const [key, agent] of this.standing) {
      const { name, revision } = agent;
      if (!agent.isIn(this.wanted)) {
        agent.launch.stop();
        if (agent.launch.exit && this.standing.delete(key)) agent.launch.folder.remove();
        continue;
      }
      agent.keepUp();
      // One that was stopped and started again at once has the same pane name.
      if (!agent.isDue || all.some((other) => other !== agent && other.name === name)) continue;
      if (this.isFull) agent.holdBack(this.options.maxAgents);
      else if (this.hasRoom)
        this.begin(agent.launch, async () => {
          const plan = await this.parts.requests.query('standing', { name, revision });
          return { plan, name, variables: { JOBWIRE_AGENT: name } };
        });
    }
  }

  /** No order names this launch. But an order may be stale or late, so the registry has the last word. */
  private clearAway(key: string, own: JobLaunch): void {
    const { launch, id } = own;
    if (own.isWithdrawn) {
      launch.stop();
      if (!launch.exit) return;
      own.unwatch();
      launch.folder.remove();
      this.ofJobs.delete(key);
    } else if (performance.now() - own.askedAtMs > ASK_MS) {
      own.askedAtMs = performance.now();
      // The agent of a job that this mesh has never heard of may be another mesh's, and is left to run.
      this.parts.requests.query('launch', id).catch((error: unknown) => {
        own.isWithdrawn ||=
          hasCode(error, 'CONFLICT') || (hasCode(error, 'UNKNOWN_JOB') && !!launch.exit);
      });
    }
  }
}
