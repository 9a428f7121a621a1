import { jobFileName, writeJobFile } from '../client/spool/job-files.ts';
import type { Order } from '../protocol/bridge.ts';
import type { Prompt } from '../protocol/queries.ts';

/**
 * A job's prompt, with fixed lines about the job's files and paths. What another agent
 * wrote is put in a file and never typed.
 */
export async function fetchPrompt(
  fetch: (input?: number) => Promise<Prompt>,
  order: Pick<Order, 'job_id' | 'workdir'>,
): Promise<string> {
  const { text, inputs, reserved } = await fetch();
  const lines: string[] = [];
  for (const [input, label] of inputs.entries()) {
    if (order.workdir === null) throw new Error('the job has no workdir for its input files');
    const file = await fetch(input);
    const name = jobFileName(order.job_id, `input-${input + 1}.txt`);
    lines.push(`${label} is in the file ${writeJobFile(order.workdir, name, file.text)}`);
  }
  if (reserved.length > 0) {
    lines.push(
      `These paths are reserved for this job: ${reserved.join(', ')}. Set JOBWIRE_JOB=${order.job_id} when you commit.`,
    );
  }
  return lines.length > 0 ? `${text.trimEnd()}\n\n${lines.join('\n')}` : text;
}
