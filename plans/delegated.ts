import type { Mesh } from '../client/mesh.ts';
import { type SubmitOptions, submissionOf } from '../client/submit.ts';
import { commandSchemas } from '../protocol/commands.ts';
import type { ProjectGrant } from '../protocol/credentials.ts';
import { badUsage } from '../protocol/errors.ts';
import { grantDigestsOf } from '../protocol/grants.ts';
import type { JobState } from '../protocol/state.ts';
import type { Defaults } from './defaults.ts';
import { newPartOf, readPlan, submitPlan } from './plan.ts';
import type { Project } from './project.ts';

type Wanted = Pick<
  SubmitOptions,
  'prompt' | 'key' | 'title' | 'group' | 'after' | 'timeoutMs' | 'signal'
> & { readonly agent?: string };

/** S7: a project as another agent may use it. That picks an agent by name, and every command is the project's. */
export class DelegatedProject {
  readonly workdir: string;
  readonly agents: readonly string[];
  readonly #project: Project;
  /** For a task that names no agent. */
  readonly #usual: readonly string[];

  constructor(project: Project) {
    this.#project = project;
    this.workdir = project.defaults.workdir ?? project.root;
    this.agents = project.agentNames;
    this.#usual = project.defaults.start ?? this.agents.slice(0, 1);
    if (this.agents.length === 0)
      throw badUsage(
        `The jobwire.toml of ${project.root} names no agent. Run "jobwire init" there.`,
      );
  }

  grant(): ProjectGrant {
    const digests = this.agents.flatMap((agent) =>
      grantDigestsOf(
        commandSchemas.submit.parse(submissionOf(this.#jobOf({ agent, prompt: agent }))),
      ),
    );
    return { workdir: this.workdir, digests: [...new Set(digests)] };
  }

  start(mesh: Mesh, wanted: Wanted): Promise<JobState> {
    return mesh.submit(this.#jobOf(wanted));
  }

  async plan(mesh: Mesh, group: string, text: string, signal: AbortSignal): Promise<JobState[]> {
    const plan = readPlan(
      { name: 'tasks', text },
      { group, start: this.#usual, workdir: this.workdir },
      this.#project,
    );
    for (const job of plan.jobs) {
      if (job.hasOwnCheck)
        throw badUsage(
          `The task ${job.id} sets a check, which only a person may do. Leave that line out.`,
        );
      for (const { name } of job.start) this.#refuseOthers(name);
    }
    return submitPlan(mesh, await newPartOf(mesh, plan, signal), { ifNew: true, signal });
  }

  #refuseOthers(name: string): void {
    if (!this.agents.includes(name))
      throw badUsage(`This project has no agent "${name}". Use one of ${this.agents.join(', ')}.`);
  }

  #jobOf({ agent, ...wanted }: Wanted): SubmitOptions {
    if (agent !== undefined) this.#refuseOthers(agent);
    const start = agent === undefined ? this.#usual : [agent];
    return this.#project.jobOptions<Defaults & Wanted>({ ...wanted, start, workdir: this.workdir });
  }
}
