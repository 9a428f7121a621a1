import type { Command, CommandBody } from '../protocol/commands.ts';
import type { Credential, PaneLimit, ProjectGrant } from '../protocol/credentials.ts';
import { grantDigestsOf } from '../protocol/grants.ts';
import type { JournalEntry } from '../protocol/journal.ts';
import { splitTarget } from '../protocol/targets.ts';
import { JOB, type Store } from '../store/store.ts';

/** The registry's record of a job, as far as it is read here. */
interface StoredJob {
  readonly options: Pick<CommandBody<'submit'>, 'target' | 'role' | 'loop' | 'start' | 'workdir'>;
  readonly origin: { readonly host: string | null; readonly parent: string | null };
  readonly sealed: boolean;
  readonly dependents: readonly string[];
}

type Jobs = Pick<Store, 'get'>;
type Limits = Pick<Credential, 'panes' | 'project'>;
type Why = string | undefined;

const MAX_DEPENDENTS = 1000;
const NO_JOB = 'An orchestrator acts only on jobs that exist.';
const NOT_GRANTED =
  "An orchestrator starts only the agents of its project, with that project's commands.";
const OTHER_PANE = 'This token is limited to other panes.';

function allows(panes: PaneLimit, target: string | null | undefined, host: string | null): boolean {
  if (!target || !panes.targets.includes(target)) return false;
  // The submitter's host chooses the bridge for a target that names none.
  return splitTarget(target).bridge !== null || host === panes.host;
}

/** A pool or a loop may move a job's work to any pane. */
function isWithin(panes: PaneLimit, { options, origin }: StoredJob): boolean {
  const fixed = !options.role && !options.loop && origin.parent === null;
  return fixed && allows(panes, options.target, origin.host);
}

/** With `onward`, also the jobs that wait for these, which end when they do. */
async function judgeJobs(
  store: Jobs,
  panes: PaneLimit,
  ids: readonly string[],
  onward: boolean,
): Promise<Why> {
  const all = new Set(ids);
  for (const id of all) {
    const [job] = await store.get<StoredJob>(JOB, [id]);
    if (!job && ids.includes(id)) return NO_JOB;
    if (!job) continue;
    if (!isWithin(panes, job) || all.size > MAX_DEPENDENTS) return OTHER_PANE;
    if (onward) for (const next of job.dependents) all.add(next);
  }
  return undefined;
}

/** S7: it may pick an agent of its project by name. The rest is as the operator wrote it. */
function judgeStart(
  project: ProjectGrant | undefined,
  { body, origin }: Command & { name: 'submit' },
): Why {
  const isGranted =
    body.workdir === project?.workdir &&
    grantDigestsOf(body).every((digest) => project?.digests.includes(digest));
  if (!project || !isGranted || body.run || body.loop || origin.credential) return NOT_GRANTED;
  return /\.[wr]\d+$/.test(origin.job_id)
    ? 'That job id could be that of a leg of a loop.'
    : undefined;
}

async function judgeSubmit(
  store: Jobs,
  panes: PaneLimit | undefined,
  { body, origin }: Command & { name: 'submit' },
): Promise<Why> {
  if (body.run || body.check || body.worktree || body.loop || !(body.target ?? body.role))
    return 'An orchestrator submits only plain jobs for a pane or a role.';
  // Either would hand it the job's own credential, which a sealed job trusts.
  if (body.workdir !== undefined || origin.credential)
    return "An orchestrator cannot choose a job's workdir or credential.";
  if (origin.job_id.includes('.')) return 'A job id with a dot could be that of a leg of a loop.';
  if (!panes) return undefined;
  if (body.role || !allows(panes, body.target, origin.host)) return OTHER_PANE;
  return judgeJobs(store, panes, body.after, false);
}

async function judgeCommand(
  store: Jobs,
  { panes, project }: Limits,
  command: Command,
): Promise<Why> {
  if (command.name === 'submit' && command.body.start) return judgeStart(project, command);
  if (command.name === 'open_group')
    return command.body.if_new && command.body.folder === project?.workdir
      ? undefined
      : NOT_GRANTED;
  if (command.name === 'submit') return judgeSubmit(store, panes, command);
  if (command.name !== 'retry' && command.name !== 'cancel') return undefined;
  const { job_id } = command.body;
  if (command.name === 'retry') {
    const [job] = await store.get<StoredJob>(JOB, [job_id]);
    if (!job) return NO_JOB;
    if (project && job.options.start && job.options.workdir === project.workdir) return undefined;
    if (command.body.automatic || !(job.options.target ?? job.options.role))
      return 'An orchestrator retries only jobs in panes that are no longer open.';
  }
  return panes && judgeJobs(store, panes, [job_id], true);
}

/**
 * What a topic cannot show: why an orchestrator may not send this, if it may not. The reason is
 * published, so it quotes nothing. Rejects if the store cannot say.
 */
export async function judgeOrchestrator(
  store: Jobs,
  limits: Limits,
  entry: JournalEntry,
): Promise<Why> {
  const { panes } = limits;
  if (entry.type === 'command') return judgeCommand(store, limits, entry.command);
  if (entry.type !== 'report') return undefined;
  const [job] = await store.get<StoredJob>(JOB, [entry.jobId]);
  if (!job) return NO_JOB;
  // A result would end the job as surely as a cancel.
  if (panes && !isWithin(panes, job)) return OTHER_PANE;
  // Refused before the PUBACK, so that a waiter which collects the job's spool keeps the file.
  return job.sealed ? 'A sealed job takes no report from an orchestrator.' : undefined;
}
