import { jobFileName, writeJobFile } from '../../client/spool/job-files.ts';
import { AGENTS } from '../agents/agent.ts';

export interface Briefing {
  readonly variables: Readonly<Record<string, string>>;
  /** What follows the command's own input. */
  readonly input: string;
}

/** J16 for a command. Only an agent can be trusted to take more on stdin, so any command also finds it in a file. */
export function briefingFor(
  format: string,
  text: string,
  jobId: string,
  workdir: string,
): Briefing {
  if (text.trim() === '') return { variables: {}, input: '' };
  const path = writeJobFile(workdir, jobFileName(jobId, 'feedback.txt'), `${text.trim()}\n`);
  return {
    variables: { JOBWIRE_FEEDBACK: path },
    input: format === 'acp' || AGENTS.has(format) ? `\n\n${text.trim()}\n` : '',
  };
}
