import type { GroupOptions } from '../client/groups.ts';
import { withMesh } from '../client/one-off.ts';
import type { MeshOptions } from '../client/settings.ts';
import type { SubmitOptions } from '../client/submit.ts';
import { readTextFile } from '../client/text-file.ts';
import { badUsage } from '../protocol/errors.ts';
import type { JobState } from '../protocol/state.ts';
import type { Explanation } from '../views/explanation.ts';
import type { Summary } from '../views/summary.ts';
import { GROUP, refuseUnknown, SUBMIT } from './option-names.ts';

// The parsers and views are loaded when they are needed, since most programs only emit or wait.

const NOT_FOR_PLANS = [
  'prompt',
  'id',
  'title',
  'agentSession',
  'agent',
  'role',
  'fresh',
  'type',
  'reviewer',
  'reviewerSession',
  'maxRounds',
] as const;
const PLAN = [
  'file',
  'text',
  ...GROUP,
  ...SUBMIT.filter((name) => !NOT_FOR_PLANS.some((other) => other === name)),
];

export interface PlanOptions
  extends Omit<SubmitOptions, (typeof NOT_FOR_PLANS)[number] | 'key' | 'start' | 'check' | 'land'>,
    GroupOptions,
    MeshOptions {
  /** The checklist: either its path or its text. */
  readonly file?: string;
  readonly text?: string;
  /** Agents that jobwire knows, or that `jobwire.toml` has. */
  readonly start?: readonly string[];
  /** False sets aside what `[defaults]` has. */
  readonly check?: string | false;
  readonly land?: string | false;
}

export interface Planned {
  readonly group: string;
  /** The jobs that were added. A task that has a job already gets no other. */
  readonly jobs: readonly JobState[];
}

export interface ReportOptions extends MeshOptions {
  readonly group?: string;
  /** Leaves out final jobs that ended before this time. By default none is left out. */
  readonly sinceMs?: number;
}

/** As `jobwire plan --detach --no-preflight`. Use `mesh.groups.wait` for the outcome. */
export async function plan(options: PlanOptions): Promise<Planned> {
  refuseUnknown('plan', options, PLAN);
  const { file, text, signal } = options;
  if ((file === undefined) === (text === undefined))
    throw badUsage('Give plan either file or text.');
  const [{ newPartOf, readPlan, submitPlan }, { MAX_PLAN_BYTES }, { Project }, { problemWith }] =
    await Promise.all([
      import('../plans/plan.ts'),
      import('../plans/tasks.ts'),
      import('../plans/project.ts'),
      import('../agents-bridge/launch/command.ts'),
    ]);
  const source = {
    name: file ?? 'plan',
    text: text ?? (await readTextFile(file ?? '', '', MAX_PLAN_BYTES, 'Split it.')),
  };
  const whole = readPlan(source, options, await Project.read(options.workdir ?? '.', problemWith));
  const jobs = await withMesh(options, async (mesh) =>
    submitPlan(mesh, await newPartOf(mesh, whole, signal), { signal }),
  );
  return { group: whole.group, jobs };
}

/** What `jobwire report --json` prints. */
export async function report(options: ReportOptions = {}): Promise<Summary> {
  refuseUnknown('report', options, ['group', 'sinceMs']);
  const { group, sinceMs = 0 } = options;
  const { summaryFrom } = await import('../views/source.ts');
  return withMesh(options, (mesh) => summaryFrom(mesh, { group, sinceMs }));
}

/** What `jobwire explain --json` prints. */
export async function explain(jobId: string, options: MeshOptions = {}): Promise<Explanation> {
  refuseUnknown('explain', options, []);
  const { explanationFrom } = await import('../views/source.ts');
  return (await withMesh(options, (mesh) => explanationFrom(mesh, jobId))).told;
}
