import type { JobState } from '../protocol/state.ts';
import { gistOf } from '../views/job-text.ts';
import type { Source } from './source.ts';

const IDS_AT_ONCE = 100;
const GIST_LENGTH = 300;

interface Entry {
  readonly state: JobState;
  readonly prompt: string;
  readonly text: string;
}

function entryOf(state: JobState, prompt: string): Entry {
  const { job_id, title, group, target, agent, status, reason } = state;
  const words = [
    job_id,
    title,
    group,
    target,
    agent,
    status,
    reason,
    gistOf(state).slice(0, GIST_LENGTH),
    prompt,
  ];
  return { state, prompt, text: words.join(' ').toLowerCase() };
}

/** Finds jobs by their words, those of their task among them. A task is read once, when a search first needs it. */
export class Search {
  private entries = new Map<string, Entry>();
  private updating: Promise<unknown> = Promise.resolve();

  constructor(private readonly source: Source) {}

  /** Every word must match. */
  async among(jobs: readonly JobState[], query: string): Promise<readonly JobState[]> {
    const words = query.toLowerCase().match(/\S+/g);
    if (!words) return jobs;
    // One at a time, so that a person who types fast does not have every task read for each key.
    const updated = this.updating.then(() => this.update(jobs));
    this.updating = updated.catch(() => undefined);
    await updated;
    return jobs.filter(({ job_id }) =>
      words.every((word) => this.entries.get(job_id)?.text.includes(word)),
    );
  }

  private async update(jobs: readonly JobState[]): Promise<void> {
    const unread: JobState[] = [];
    for (const state of jobs) {
      const known = this.entries.get(state.job_id);
      if (known?.state.created_at !== state.created_at) unread.push(state);
      else if (known.state !== state) this.entries.set(state.job_id, entryOf(state, known.prompt));
    }
    for (let at = 0; at < unread.length; at += IDS_AT_ONCE) {
      const some = unread.slice(at, at + IDS_AT_ONCE);
      const prompts = await this.source.requests.query('prompts', {
        job_ids: some.map(({ job_id }) => job_id),
      });
      for (const [n, state] of some.entries())
        this.entries.set(state.job_id, entryOf(state, prompts[n] ?? ''));
    }
    if (this.entries.size <= jobs.length) return;
    const ids = new Set(jobs.map(({ job_id }) => job_id));
    this.entries = new Map([...this.entries].filter(([id]) => ids.has(id)));
  }
}
