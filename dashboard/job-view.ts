import { diffOf } from '../client/git/diff.ts';
import type { Mesh } from '../client/mesh.ts';
import { JobwireError } from '../protocol/errors.ts';
import type { HistoryEntry, JobState } from '../protocol/state.ts';
import { runsInShell } from '../protocol/statuses.ts';
import { type Fleet, ownerOf, paneOf } from '../views/fleet.ts';
import { canRetry } from '../views/next-steps.ts';
import { explanationFrom } from '../views/source.ts';
import {
  type Excerpt,
  type JobView,
  MAX_STEPS,
  type OutputView,
  type Relative,
} from './payloads.ts';

const MAX_TEXT = 100_000;
const MAX_STEP_TEXT = 2000;
const MAX_RELATIVES = 200;
const SCREEN_MS = 3000;

function brief({ report, ...entry }: HistoryEntry): HistoryEntry {
  const detail = report?.detail ?? '';
  return {
    ...entry,
    report: report && {
      event: report.event,
      detail: detail.length > MAX_STEP_TEXT ? `${detail.slice(0, MAX_STEP_TEXT)}…` : report.detail,
    },
  };
}

function relativesOf(
  state: JobState,
  fleet: Fleet,
  all: ReadonlyMap<string, JobState>,
): Relative[] {
  const named = (...ids: (string | false | null | undefined)[]): JobState[] =>
    ids.flatMap((id) => fleet.jobs.get(id || '') ?? all.get(id || '') ?? []);
  const others = [...all.values()];
  const relations = {
    Follows: named(...state.after),
    'Followed by': others.filter(({ after }) => after.includes(state.job_id)),
    'Its loop': named(state.parent),
    'Its rounds': others.filter(({ parent }) => parent === state.job_id),
    'Has its paths': named(state.holder),
    'Has its pane': named(state.reason === 'queued' && ownerOf(state, fleet)),
  };
  return Object.entries(relations).flatMap(([relation, jobs]) =>
    jobs
      .slice(0, MAX_RELATIVES)
      .map(({ job_id, title, status, reason, final, late, stalled, landed }) => ({
        relation,
        job: { job_id, title, status, reason, final, late, stalled, landed },
      })),
  );
}

export async function jobViewOf(
  mesh: Mesh,
  jobId: string,
  all: ReadonlyMap<string, JobState>,
): Promise<JobView> {
  const history: HistoryEntry[] = [];
  const { told, state, task, fleet } = await explanationFrom(mesh, jobId, (entry) => {
    if (history.push(brief(entry)) > MAX_STEPS) history.shift();
  });
  const { prompt = null, limits } = task;
  const place = runsInShell(state) ? 'terminal' : 'here';
  return {
    state,
    told,
    relatives: relativesOf(state, fleet, all),
    history,
    prompt: prompt && prompt.length > MAX_TEXT ? `${prompt.slice(0, MAX_TEXT)}…` : prompt,
    retry: canRetry(state, fleet) ? place : null,
    idle_ms: limits.idle_timeout_ms,
    stall_ms: limits.stall_timeout_ms,
  };
}

function excerptOf(text: string, keeps: 'start' | 'end'): Excerpt {
  return {
    text: keeps === 'end' ? text.slice(-MAX_TEXT) : text.slice(0, MAX_TEXT),
    cut: text.length > MAX_TEXT,
  };
}

/** That there is no such text is an answer, and no failure. */
function excerptFrom(reading: Promise<string>, keeps: 'start' | 'end'): Promise<Excerpt> {
  return reading.then(
    (text) => excerptOf(text, keeps),
    (error: unknown) => {
      if (!(error instanceof JobwireError)) throw error;
      return { text: '', cut: false, missing: error.message };
    },
  );
}

async function screenOf(mesh: Mesh, jobId: string): Promise<string> {
  const target = paneOf(await mesh.status(jobId), { bridges: await mesh.bridges() });
  const signal = AbortSignal.timeout(SCREEN_MS);
  const seen = await mesh.inspect(target, { signal }).catch((error: unknown) => {
    throw signal.aborted
      ? new JobwireError('UNKNOWN_TARGET', 'Its bridge does not answer.')
      : error;
  });
  return (seen.screen ?? '').trimEnd();
}

/** The long texts of a job, which its page loads one by one. */
export const TEXTS: Record<
  string,
  (mesh: Mesh, jobId: string, attempt: number | undefined) => Promise<Excerpt | OutputView>
> = {
  output: async (mesh, jobId, attempt) => {
    const { text, partial, stderr = '' } = await mesh.output(jobId, { attempt });
    return {
      ...excerptOf(text ?? partial ?? '', text === null ? 'end' : 'start'),
      partial: text === null,
      stderr,
    };
  },
  check: (mesh, jobId, attempt) =>
    excerptFrom(
      mesh.checkOutput(jobId, { attempt }).then(({ text }) => text),
      'end',
    ),
  diff: async (mesh, jobId) => excerptFrom(diffOf(await mesh.status(jobId)).then(String), 'start'),
  screen: (mesh, jobId) => excerptFrom(screenOf(mesh, jobId), 'end'),
};
