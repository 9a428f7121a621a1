import type { Mesh } from '../../../client/mesh.ts';
import { collect } from '../../../client/team/team.ts';
import type { JobState } from '../../../protocol/state.ts';
import { tellScreen } from '../../terminal/printing.ts';

const LAST_LINES = 20;

async function lastWordsOf(
  mesh: Mesh,
  { job_id, attempt, reason }: JobState,
): Promise<string | undefined> {
  if (reason === 'check_failed')
    return (await mesh.checkOutput(job_id)).text
      .trimEnd()
      .split('\n')
      .slice(-LAST_LINES)
      .join('\n');
  if (reason !== 'cannot_run') return undefined;
  return (await collect(mesh.logs(job_id))).findLast(
    (entry) => entry.screen && entry.attempt === attempt,
  )?.screen;
}

/** Quotes the screen of an agent that could not start, or the end of a check that failed. A client without a token goes without. */
export async function tellFailure(
  mesh: Mesh,
  state: JobState,
  json: boolean | undefined,
): Promise<void> {
  if (!json) tellScreen(await lastWordsOf(mesh, state).catch(() => undefined));
}
