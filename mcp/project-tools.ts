import { z } from 'zod';
import type { Mesh } from '../client/mesh.ts';
import type { SubmitOptions } from '../client/submit.ts';
import type { ProjectGrant } from '../protocol/credentials.ts';
import { nameSchema } from '../protocol/report.ts';
import type { JobState } from '../protocol/state.ts';
import { JOB_FIELDS } from './job-tools.ts';
import { jobView } from './results.ts';
import { type Tool, tool } from './tool.ts';

const MAX_IDS = 200;

/** The project that a person has opened to this server. */
export interface OpenProject {
  readonly workdir: string;
  readonly agents: readonly string[];
  grant(): ProjectGrant;
  start(mesh: Mesh, wanted: Omit<SubmitOptions, 'start'>): Promise<JobState>;
  plan(mesh: Mesh, group: string, text: string, signal: AbortSignal): Promise<JobState[]>;
}

const refusal =
  'jobwire.toml has changed since a person opened this project. A person can run "jobwire mcp install AGENT --project FOLDER" again.';

export function projectTools(project: OpenProject): Record<string, Tool> {
  const agents = project.agents.join(', ');
  const start = tool({
    description: `Start a new agent for one job in ${project.workdir}. Its work is checked and landed as that project's settings say. Returns its job_id at once; then call wait.`,
    input: {
      ...JOB_FIELDS,
      agent: nameSchema.optional().describe(`One of ${agents}. By default the project's choice.`),
    },
    refusal,
    async run({ timeout_seconds, ...rest }, { mesh, signal }) {
      return jobView(
        await project.start(mesh, {
          ...rest,
          timeoutMs: timeout_seconds && timeout_seconds * 1000,
          signal,
        }),
      );
    },
  });
  const plan = tool({
    description:
      'Do as start does for each open task of a checklist, in order and some at a time. Repeating the call adds only new tasks. Then call wait_group.',
    input: {
      group: nameSchema.describe('Each job is called GROUP.ID.'),
      tasks: z
        .string()
        .describe(
          `Markdown: "- [ ] Title", with the rest of the prompt indented under it. Lines there may set "id: ID", "after: ID, ID", "timeout: 30m" or "start:" one of ${agents}.`,
        ),
    },
    refusal,
    async run({ group, tasks }, { mesh, signal }) {
      const added = await project.plan(mesh, group, tasks, signal);
      return {
        group,
        added: added.length,
        job_ids: added.slice(0, MAX_IDS).map(({ job_id }) => job_id),
      };
    },
  });
  return { start, plan };
}
