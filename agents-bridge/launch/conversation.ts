import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { orUndefined } from '../../protocol/errors.ts';

// Only the agent knows the id of its conversation. Its hook, or its runner, leaves it for the bridge.

const FILE = 'conversation';

/** Does nothing unless this process belongs to a launch for that job. */
export function noteConversation(jobId: string, conversation: string): void {
  const { JOBWIRE_LAUNCH, JOBWIRE_JOB } = process.env;
  if (JOBWIRE_LAUNCH && JOBWIRE_JOB === jobId)
    orUndefined(() => writeFileSync(join(JOBWIRE_LAUNCH, FILE), conversation, { flush: true }));
}

export function conversationIn(folder: string): string | undefined {
  return orUndefined(() => readFileSync(join(folder, FILE), 'utf8')) || undefined;
}
