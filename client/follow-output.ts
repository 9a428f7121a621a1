import { setTimeout as sleep } from 'node:timers/promises';
import type { JobState } from '../protocol/state.ts';
import { isOpen } from '../protocol/statuses.ts';
import type { Requests } from './requests.ts';

const POLL_MS = 250;

export type OutputEvent =
  /** More of an attempt's reply. It may yet be retracted. */
  | { readonly type: 'text'; readonly attempt: number; readonly text: string }
  /** That attempt is dead: discard its text. */
  | { readonly type: 'retract'; readonly attempt: number }
  /** The job is no longer open. `text` is the whole answer, or null if there is none. */
  | {
      readonly type: 'end';
      readonly attempt: number;
      readonly status: JobState['status'];
      readonly text: string | null;
    };

export async function* followOutput(
  requests: Requests,
  jobId: string,
  signal: AbortSignal | undefined,
): AsyncGenerator<OutputEvent> {
  let shown = { attempt: 0, next: 0 };
  for (;;) {
    const asked = { job_id: jobId, after: shown.next };
    const output = await requests.query('output', asked, { signal, patient: true });
    const { attempt, status, partial, text } = output;
    if (attempt !== shown.attempt && shown.next > 0) {
      yield { type: 'retract', attempt: shown.attempt };
      shown = { attempt, next: 0 };
      continue;
    }
    if (partial) yield { type: 'text', attempt, text: partial };
    shown = { attempt, next: partial === null ? shown.next : output.next };
    if (!isOpen(status)) {
      yield { type: 'end', attempt, status, text };
      return;
    }
    await sleep(POLL_MS);
  }
}
