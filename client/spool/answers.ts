import { lstatSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { APPROVAL_STATUSES } from '../../protocol/approvals.ts';
import type { Approval } from '../../protocol/state.ts';
import { jobFileName, writeJobFile } from './job-files.ts';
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
  try {
    if (spoolFolder(workdir, 'jobs'))
      writeJobFile(
        workdir,
        jobFileName(jobId, NAME),
        JSON.stringify({ attempt, final, approvals }),
      );
  } catch {
    // An asker that reaches the mesh does not need it.
  }
}

/** `ask` would exit 0, which is "allowed", for a status that it does not know. */
function isSound({ approvals }: Answers): boolean {
  return approvals.every(({ status }) => APPROVAL_STATUSES.includes(status));
}

/** Undefined unless it is a plain file with answers in it. */
export function readAnswers(workdir: string, jobId: string): Answers | undefined {
  try {
    const path = join(spoolFolder(workdir, 'jobs') ?? '/dev/null', jobFileName(jobId, NAME));
    if (!lstatSync(path).isFile()) return undefined;
    const answers: Answers = JSON.parse(readFileSync(path, 'utf8'));
    return isSound(answers) ? answers : undefined;
  } catch {
    return undefined;
  }
}
