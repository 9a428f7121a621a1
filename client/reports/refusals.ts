import { parseJson } from '../../protocol/basics.ts';
import { JobwireError } from '../../protocol/errors.ts';
import type { Report } from '../../protocol/report.ts';
import type { JobState, Rejection } from '../../protocol/state.ts';
import type { Topics } from '../../protocol/topics.ts';

/** A registry that says nothing for this long is away, and the report waits for it in the store. */
const REGISTRY_MS = 2000;

type Reported = Pick<Report, 'event' | 'attempt' | 'detail'>;

/** Why a report that the mesh keeps in the job's history changes nothing (J1, J12). */
export interface SetAside {
  readonly outcome: 'refused' | 'superseded';
  readonly cause: string;
}

/** `state` is the job as it stood when the report was sent. */
export function setAsideBy(state: JobState, report: Reported): SetAside | undefined {
  const { job_id, status, final } = state;
  const attempt = report.attempt ?? 1;
  // A script may repeat its result, and a collector may have been quicker with this very one.
  const stands = status === report.event && state.detail === (report.detail ?? null);
  if (attempt === state.attempt && (!final || stands)) return undefined;
  const kept = `"jobwire logs ${job_id}" has the report.`;
  if (attempt > state.attempt) {
    const cause = `Job ${job_id} is at attempt ${state.attempt}, so it refused a report for attempt ${attempt}. Correct the attempt.`;
    return { outcome: 'refused', cause };
  }
  if (final) {
    const cause = `Job ${job_id} has ended as ${status}, so it refused the report. Do not send it again: ${kept}`;
    return { outcome: 'refused', cause };
  }
  const cause = `Job ${job_id} was retried, and attempt ${attempt} counts only if attempt ${state.attempt} has not begun. ${kept}`;
  return { outcome: 'superseded', cause };
}

export function notAllowed(topic: string): JobwireError {
  const why = `This login may not publish on ${topic}. Check the prefix, and use the job's token or an operator's.`;
  return new JobwireError('FORBIDDEN', why);
}

/** The mesh would reject it from the spool as well. */
export class InvalidReport extends JobwireError {
  constructor(detail: string) {
    super('BAD_USAGE', `The report is not valid. ${detail}`);
  }
}

export function sealedAgainst({ job_id, workdir }: JobState): JobwireError {
  const how = workdir ? `Pass --workdir '${workdir}', or set` : 'Set';
  const message = `Job ${job_id} is sealed, so it refused a report without a token. ${how} JOBWIRE_TOKEN_FILE.`;
  return new JobwireError('FORBIDDEN', message);
}

/**
 * The broker acknowledges a report before the registry judges it. So a sender listens to the
 * job's state and to the mesh's rejections, from just before it publishes.
 */
export class RefusalWatch {
  readonly stateTopic: string;
  readonly rejectedTopic: string;
  /** The job as it was retained, or else as the report left it. */
  state: JobState | undefined;
  rejection: JobwireError | undefined;
  readonly #eventsTopic: string;
  #hasChanged = false;
  #wake = (): void => undefined;

  constructor(topics: Topics, jobId: string) {
    this.stateTopic = topics.of('state', jobId);
    this.rejectedTopic = topics.of('rejected');
    this.#eventsTopic = topics.of('events', jobId);
  }

  readonly hear = (topic: string, payload: Buffer, retained?: boolean): void => {
    if (this.#isDecided && !retained) return;
    if (topic === this.stateTopic) {
      this.state ??= parseJson<JobState>(payload);
      this.#hasChanged ||= !retained;
    } else if (topic === this.rejectedTopic) {
      const { code, topic: about, detail } = parseJson<Rejection>(payload) ?? {};
      if (about === this.#eventsTopic && (code === 'FORBIDDEN' || code === 'QUOTA_EXCEEDED'))
        this.rejection = new JobwireError('FORBIDDEN', `The mesh refused the report. ${detail}`);
    }
    if (this.#isDecided) this.#wake();
  };

  /** For after the acknowledgement. It waits for the registry only if the state leaves a doubt. */
  decided(): Promise<void> {
    if (this.#isDecided) return Promise.resolve();
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, REGISTRY_MS);
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  /** A job without a state may be over the quota, and one without a workdir may be a loop. */
  get #isDecided(): boolean {
    return this.#hasChanged || !!this.rejection || !!this.state?.workdir || !!this.state?.final;
  }
}
