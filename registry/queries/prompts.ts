import { wordsOf } from '../../protocol/causes.ts';
import type { Prompt } from '../../protocol/queries.ts';
import { pathOf } from '../../protocol/scopes.ts';
import { JOB, type Store } from '../../store/store.ts';
import { MESSAGE_BLOB, PROMPT_BLOB } from '../rules/blobs.ts';
import type { Input, Job } from '../rules/job.ts';
import { outputOf } from './output.ts';

const CARRY_ON = 'Carry on with the job of this conversation.';
const EARLIER_WORK =
  'Work from an earlier attempt may be in the folder already. Look before you begin.';

export function promptOf(store: Store, job: Job): Promise<string | undefined> {
  return store.blob(job.origin.promptOf ?? job.id, PROMPT_BLOB);
}

async function textOf(store: Store, { jobId, attempt }: Input): Promise<string> {
  const [job] = await store.get<Job>(JOB, [jobId]);
  const text =
    job &&
    (attempt === null
      ? await promptOf(store, job)
      : (await outputOf(store, job, { attempt, after: 0 })).text);
  return text ?? `(Job ${jobId} has been deleted.)`;
}

/** J16: what the agent is told of why it goes again. */
async function reasonsOf(store: Store, job: Job): Promise<string[]> {
  const { again } = job.attempt;
  if (!again) return [];
  const message = await store.blob(job.id, MESSAGE_BLOB);
  return [
    job.earlier.some(({ hadPrompt }) => hadPrompt) && [
      `This is a new attempt (cause: ${again.cause}). ${wordsOf(again.why).replace(/\.?$/, '.')}`,
      job.launches.conversation === null && EARLIER_WORK,
    ],
    message && `The person who retried the job says: ${message}`,
  ]
    .flat()
    .filter((line) => typeof line === 'string');
}

/** What the job's agent is given, or with `input` one of its files: each may be as long as a message. */
export async function promptFor(store: Store, job: Job, input?: number): Promise<Prompt> {
  const resumes = job.launches.conversation !== null;
  // An agent may have been killed before it saved the prompt in its conversation.
  const task = resumes ? [{ label: 'The task', jobId: job.id, attempt: null }] : [];
  const inputs = [...job.inputs, ...task];
  const file = inputs[input ?? -1];
  if (file) return { text: await textOf(store, file), inputs: [], reserved: [] };
  const opening = resumes ? CARRY_ON : ((await promptOf(store, job)) ?? '');
  const reasons = await reasonsOf(store, job);
  const [owner] =
    job.origin.parent === null ? [job] : await store.get<Job>(JOB, [job.origin.parent]);
  return {
    text: reasons.length > 0 ? `${opening.trimEnd()}\n\n${reasons.join('\n')}` : opening,
    inputs: inputs.map(({ label }) => label),
    reserved: owner?.options.reserve.map(pathOf) ?? [],
  };
}
