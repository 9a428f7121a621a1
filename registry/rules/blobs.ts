// The names of the texts that are kept beside a job's record.

export const PROMPT_BLOB = 'prompt';
export const RUN_BLOB = 'run';
/** What the person who last retried the job had to say. */
export const MESSAGE_BLOB = 'message';
/** What git said of the job's last conflict. */
export const CONFLICT_BLOB = 'conflict';

export function outputBlob(attempt: number): string {
  return `output/${attempt}`;
}

export function stderrBlob(attempt: number): string {
  return `stderr/${attempt}`;
}

export function checkBlob(attempt: number): string {
  return `check/${attempt}`;
}

export function checkpointBlob(attempt: number, index: number): string {
  return `checkpoint/${attempt}/${index}`;
}
