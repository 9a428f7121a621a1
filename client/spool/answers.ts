import { APPROVAL_STATUSES } from '../../protocol/approvals.ts';
import { orUndefined } from '../../protocol/errors.ts';
import type { Approval } from '../../protocol/state.ts';
import { jobFileName, readJobFile, writeJobFile } from './job-files.ts';
import { spoolFolder } from './spool.ts';

export interface Answers {
  readonly attempt: number;
  readonly final: boolean;
  readonly approvals: readonly Approval[];
}

const NAME = 'answers.json';

/** The way back to an asker in a sandbox. The agent can write there too, so it proves nothing to anyone else. */
export function postAnswers(
  workdir: string,
  jobId: string,
  { attempt, final, approvals }: Answers,
): void {
  const text = JSON.stringify({ attempt, final, approvals });
  // An asker that reaches the mesh does not need it, so it may fail.
  orUndefined(
    () => spoolFolder(workdir, 'jobs') && writeJobFile(workdir, jobFileName(jobId, NAME), text),
  );
}

/** Undefined unless it is a plain file with answers in it. */
export function readAnswers(workdir: string, jobId: string): Answers | undefined {
  return orUndefined(() => {
    const answers: Answers = JSON.parse(readJobFile(workdir, jobFileName(jobId, NAME)) ?? '');
    // `ask` would exit 0, which is "allowed", for a status that it does not know.
    const isSound = answers.approvals.every(({ status }) => APPROVAL_STATUSES.includes(status));
    return isSound ? answers : undefined;
  });
}
