import { basename, extname, resolve } from 'node:path';
import { type GroupOptions, limitsOf, type PacedJob } from '../client/groups.ts';
import type { Mesh } from '../client/mesh.ts';
import { submissionOf } from '../client/submit.ts';
import { collect } from '../client/team/team.ts';
import { MAX_PROMPT_BYTES } from '../protocol/basics.ts';
import { badUsage, messageOf } from '../protocol/errors.ts';
import type { AgentSpec } from '../protocol/launches.ts';
import type { JobState } from '../protocol/state.ts';
import { type Defaults, type Given, withDefaults } from './defaults.ts';
import { tasksOfMarkdown } from './markdown.ts';
import type { Project } from './project.ts';
import { Fault, inOrder, MAX_PLAN_BYTES, MAX_TASKS, type Ordered, slugOf } from './tasks.ts';
import { isTrackerExport, tasksOfTracker } from './trackers.ts';

const MAX_ID_LENGTH = 60;
const MAX_GROUP_LENGTH = 30;
/** A job's id is also part of its branch's name. */
const ID = /^(?!.*(\.\.|\.$|\.lock$))[A-Za-z0-9][\w.-]*$/;
const ID_RULE = 'letters, digits, "_", "-" and single dots, led by a letter or digit';

export interface PlannedJob extends PacedJob {
  readonly start: readonly AgentSpec[];
  /** The jobs of one wave can run side by side. */
  readonly wave: number;
  /** The task has a check of its own. */
  readonly hasOwnCheck: boolean;
}

export interface Plan {
  readonly group: string;
  readonly folder: string;
  /** What holds for all of it. */
  readonly options: Defaults;
  readonly jobs: readonly PlannedJob[];
  /** How many tasks are ticked. */
  readonly done: number;
}

export interface PlanText {
  /** For messages, and by default for the group. */
  readonly name: string;
  readonly text: string;
}

function jobOf(task: Ordered, group: string, given: Given<Defaults>, project: Project): PlannedJob {
  const { id, title, prompt, wave, start, check, timeoutMs = given.timeoutMs } = task;
  const room = MAX_ID_LENGTH - group.length - 1;
  if (title.trim() === '')
    throw new Fault(task.line, 'This task has no title. Write one, or take it out.');
  if (!ID.test(`${group}.${id.value}`) || id.value.length > room)
    throw new Fault(id.line, `An id is up to ${room} ${ID_RULE}.`);
  if (Buffer.byteLength(prompt) > MAX_PROMPT_BYTES)
    throw new Fault(
      task.line,
      `This task is over ${MAX_PROMPT_BYTES / 1024} KiB. Put its text in a file, and name that.`,
    );
  try {
    const options = project.jobOptions<Defaults>({
      ...given,
      start: start?.value ?? given.start,
      check: check?.value ?? given.check,
      timeoutMs,
    });
    const after = [...(options.after ?? []), ...task.follows.map((other) => `${group}.${other}`)];
    return {
      ...options,
      id: `${group}.${id.value}`,
      group,
      title: [...title].slice(0, 100).join(''),
      prompt,
      after,
      wave,
      hasOwnCheck: !!check,
    };
  } catch (error) {
    throw start ? new Fault(start.line, messageOf(error)) : error;
  }
}

/** N1, N2: the jobs that a plan makes. Nothing is submitted, and any fault is told with its line. */
export function readPlan({ name, text }: PlanText, flags: Given<Defaults>, project: Project): Plan {
  const folder = resolve(flags.workdir ?? project.defaults.workdir ?? '.');
  const given = { ...flags, workdir: folder };
  const options = withDefaults<Defaults>(project.defaults, given);
  const {
    group = slugOf(name === '-' ? 'plan' : basename(name, extname(name)), MAX_GROUP_LENGTH),
  } = options;
  if (!ID.test(group) || group.length > MAX_GROUP_LENGTH)
    throw badUsage(`The group of a plan is up to ${MAX_GROUP_LENGTH} ${ID_RULE}. Correct --group.`);
  limitsOf(options);
  if (Buffer.byteLength(text) > MAX_PLAN_BYTES)
    throw badUsage(`${name} is over ${MAX_PLAN_BYTES / 1024 ** 2} MiB. Split it.`);
  // Counted roughly first, so that a huge plan is refused before it is parsed.
  if ((text.match(/\[[ xX]\]|"title"/g)?.length ?? 0) > 2 * MAX_TASKS) throw tooMany(name);
  try {
    const tasks = isTrackerExport(text)
      ? tasksOfTracker(text)
      : tasksOfMarkdown(text, MAX_ID_LENGTH - group.length - 1);
    if (tasks.length > MAX_TASKS) throw tooMany(name);
    if (tasks.length === 0)
      throw badUsage(
        `${name} has no task. Write each as an item of a checklist, not indented: "- [ ] Add the parser".`,
      );
    const jobs = inOrder(tasks).map((task) => {
      const job = jobOf(task, group, given, project);
      try {
        submissionOf(job);
      } catch (error) {
        throw new Fault(task.line, messageOf(error));
      }
      return job;
    });
    return { group, folder, options, jobs, done: tasks.length - jobs.length };
  } catch (error) {
    throw error instanceof Fault ? error.in(name) : error;
  }
}

function tooMany(name: string): Error {
  return badUsage(`${name} has over ${MAX_TASKS.toLocaleString('en')} tasks. Split it.`);
}

/** N3: the plan without the tasks that have a job already. */
export async function newPartOf(mesh: Mesh, plan: Plan, signal?: AbortSignal): Promise<Plan> {
  const known = new Set(
    (await collect(mesh.list({ group: plan.group, signal }))).map(({ job_id }) => job_id),
  );
  return { ...plan, jobs: plan.jobs.filter(({ id }) => !known.has(id)) };
}

export function submitPlan(
  mesh: Mesh,
  { group, folder, jobs, options }: Plan,
  more: GroupOptions & { ifNew?: boolean } = {},
): Promise<JobState[]> {
  const { parallel, budgetUsd, stopAt } = options;
  return mesh.groups.submit(group, folder, jobs, { parallel, budgetUsd, stopAt, ...more });
}
