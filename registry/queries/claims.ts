import type { OrderedJob } from '../../protocol/bridge.ts';
import { JobwireError } from '../../protocol/errors.ts';
import type { QueryBody, QueryResults } from '../../protocol/queries.ts';
import type { Run } from '../../protocol/runs.ts';
import { BRIDGE_CLIENT_PREFIX } from '../../protocol/topics.ts';
import { sumUsage } from '../../protocol/usage.ts';
import { JOB, type Store } from '../../store/store.ts';
import { KINDS } from '../engine/records.ts';
import { RUN_BLOB } from '../rules/blobs.ts';
import { choreOf } from '../rules/chores.ts';
import { claimStands } from '../rules/delivery.ts';
import { type Job, paneOf, sourceOf, startOf } from '../rules/job.ts';
import { isAbout } from '../rules/order.ts';
import type { Member } from '../rules/presence.ts';
import { promptFor, promptOf } from './prompts.ts';

// A bridge's last question before it acts. It gets what it needs only while its order stands.

const NO_PROMPT = { text: '', inputs: [], reserved: [] } as const;

function withdrawn(what: string): JobwireError {
  return new JobwireError('CONFLICT', `the ${what} was withdrawn`);
}

function isAskedByItsBridge(job: Job, about: OrderedJob, client: string): boolean {
  return client === BRIDGE_CLIENT_PREFIX + job.bridge?.name && isAbout(job, about);
}

/** D1 */
export async function answerClaim(
  store: Store,
  job: Job,
  body: QueryBody<'claim'>,
  client: string,
): Promise<QueryResults['claim']> {
  const claim = paneOf(job)?.claim;
  const isOwn =
    claim?.id === body.typing && claim.run === body.run && isAskedByItsBridge(job, body, client);
  if (!isOwn || !claimStands(job)) throw withdrawn('claim');
  return claim.kind === 'prompt' ? promptFor(store, job, body.input) : NO_PROMPT;
}

/** S1 */
export async function answerLaunch(
  store: Store,
  job: Job,
  { number, input, ...about }: QueryBody<'launch'>,
  client: string,
): Promise<QueryResults['launch']> {
  const { live, conversation } = job.launches;
  const { workdir, repeats, options } = job;
  const agent = startOf(job)?.agents.find(({ name }) => name === job.launches.agent);
  const isOwn = live?.number === number && isAskedByItsBridge(job, about, client);
  if (!isOwn || !live.wanted || !agent || workdir === null) throw withdrawn('launch');
  const plan = { agent, workdir, conversation, headless: null, prompt: NO_PROMPT };
  if (job.work.kind !== 'headless') return plan;
  const stored: Run | null = JSON.parse((await store.blob(job.id, RUN_BLOB)) ?? 'null');
  const prompt = await promptFor(store, job, input, stored ? 'briefing' : 'whole');
  if (input !== undefined) return { ...plan, prompt };
  const run = stored && { ...stored, retries: stored.retries - repeats.retries };
  const retried = job.attempt.again?.cause === 'retry' ? repeats.retries : 0;
  return {
    ...plan,
    prompt,
    headless: { run, limits: options.limits, spent: sumUsage(job.usage), retried },
  };
}

/** S6 */
export async function answerStanding(
  store: Store,
  { name, revision }: QueryBody<'standing'>,
  client: string,
): Promise<QueryResults['standing']> {
  const [member] = await store.get<Member>(KINDS.member, [name]);
  const { standing, bridge } = member ?? {};
  if (standing?.revision !== revision || client !== BRIDGE_CLIENT_PREFIX + bridge)
    throw withdrawn('launch');
  return { agent: standing.agent, workdir: standing.workdir, conversation: null, headless: null };
}

export async function answerChore(
  store: Store,
  job: Job,
  { number, ...about }: QueryBody<'chore'>,
  client: string,
): Promise<QueryResults['chore']> {
  const { code, options } = job;
  const folder = options.worktree ? sourceOf(job) : job.workdir;
  const isOwn = code?.choreNumber === number && isAskedByItsBridge(job, about, client);
  if (!isOwn || !choreOf(job) || folder === null) throw withdrawn('chore');
  const { worktree, check, protect, land } = options;
  const { work, isBehind, granted, force } = code;
  const subject =
    options.title ??
    (await promptOf(store, job))?.trim().split('\n', 1)[0]?.slice(0, 200) ??
    job.id;
  const after = (await store.get<Job>(JOB, job.phase === 'preparing' ? options.after : [])).flatMap(
    (before) =>
      before?.code?.work?.commit
        ? { jobId: before.id, commit: before.code.work.commit, landed: before.code.landed }
        : [],
  );
  // On a guess, nobody knows that the command of a "jobwire run" has ended.
  const isQuiet = !job.launches.live && (startOf(job) !== undefined || job.phase !== 'provisional');
  const known = { work, isBehind, granted, force, hasLanded: code.landed !== null };
  return {
    worktree,
    check,
    protect,
    land,
    folder,
    head: job.origin.head ?? null,
    subject,
    after,
    isQuiet,
    ...known,
  };
}
