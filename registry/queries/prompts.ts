import { type Cause, causeOf, wordsOf } from '../../protocol/causes.ts';
import type { Prompt } from '../../protocol/queries.ts';
import { pathOf } from '../../protocol/scopes.ts';
import { JOB, type Store } from '../../store/store.ts';
import { CONFLICT_BLOB, checkBlob, MESSAGE_BLOB, PROMPT_BLOB } from '../rules/blobs.ts';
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

interface File {
  readonly label: string;
  read(): Promise<string | undefined>;
}

/** What it takes to mend the failure that the job was sent back for, or that it ended with before a retry. */
function adviceOn({ code, options }: Job, cause: Cause | undefined): string[] {
  const merged = `The new tip of ${options.land} has been merged into your working folder.`;
  if (cause?.kind === 'conflict')
    return [
      merged,
      'Resolve each conflict in the files, and remove its markers. You need not run git.',
    ];
  if (code?.check?.status !== 'failed' || cause?.kind === 'unfinished') return [];
  const isMerged = cause?.kind === 'check_failed' && cause.merged_with !== null;
  return [
    ...(isMerged ? [merged] : []),
    `The work counts as done only when this command passes: ${options.check?.command}`,
  ];
}

/** J16: what the agent is told of why it goes again. */
async function reasonsOf(store: Store, job: Job, isCommand: boolean): Promise<string[]> {
  const { again } = job.attempt;
  if (!again) return [];
  // A command that is merely retried gets the same input as before.
  const isPlainRetry = isCommand && again.cause === 'retry' && job.code?.check?.status !== 'failed';
  const isToBeTold = !isPlainRetry && job.earlier.some(({ hadPrompt }) => hadPrompt);
  const message = await store.blob(job.id, MESSAGE_BLOB);
  return [
    isToBeTold && [
      `This is a new attempt (cause: ${again.cause}). ${wordsOf(again.why).replace(/\.?$/, '.')}`,
      job.launches.conversation === null && EARLIER_WORK,
      ...adviceOn(job, causeOf(again.why)),
    ],
    message && `The person who retried the job says: ${message}`,
  ]
    .flat()
    .filter((line) => typeof line === 'string');
}

function filesOf(store: Store, job: Job): File[] {
  const { id, code, attempt } = job;
  const blob = (label: string, name: string): File => ({ label, read: () => store.blob(id, name) });
  const files = job.inputs.map(
    (input) => ({ label: input.label, read: () => textOf(store, input) }) as File,
  );
  // An agent may have been killed before it saved the prompt in its conversation.
  if (job.launches.conversation !== null)
    files.push({ label: 'The task', read: () => promptOf(store, job) });
  if (causeOf(attempt.again?.why)?.kind === 'conflict')
    files.push(blob("Git's account of the conflict", CONFLICT_BLOB));
  else if (code?.check?.status === 'failed')
    files.push(blob('The output of the check', checkBlob(code.checkedAttempt ?? 0)));
  return files;
}

/**
 * What the job's agent is given, or with `input` one of its files: each may be as long as a message.
 * A command has its input already, and gets only the `briefing`: the rest.
 */
export async function promptFor(
  store: Store,
  job: Job,
  input?: number,
  part: 'whole' | 'briefing' = 'whole',
): Promise<Prompt> {
  const files = filesOf(store, job);
  const file = files[input ?? -1];
  if (file) return { text: (await file.read()) ?? '', inputs: [], reserved: [] };
  const resumes = job.launches.conversation !== null;
  const opening =
    part === 'briefing' ? '' : resumes ? CARRY_ON : ((await promptOf(store, job)) ?? '');
  const reasons = await reasonsOf(store, job, part === 'briefing');
  const [owner] =
    job.origin.parent === null ? [job] : await store.get<Job>(JOB, [job.origin.parent]);
  return {
    text: reasons.length > 0 ? `${opening.trimEnd()}\n\n${reasons.join('\n')}` : opening,
    inputs: files.map(({ label }) => label),
    reserved: part === 'briefing' ? [] : (owner?.options.reserve.map(pathOf) ?? []),
  };
}
