import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Approval } from '../protocol/state.ts';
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

export function readAnswers(workdir: string, jobId: string): Answers | undefined {
  try {
    return JSON.parse(
      readFileSync(
        join(spoolFolder(workdir, 'jobs') ?? '/dev/null', jobFileName(jobId, NAME)),
        'utf8',
      ),
    );
  } catch {
    return undefined;
  }
}
