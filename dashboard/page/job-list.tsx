import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { isOpen, isProvisional } from '../../protocol/statuses.ts';
import type { JobRow } from '../payloads.ts';
import { Ago, compact, JobLink, StatusBadge, spoken } from './words.tsx';

/** Only this many rows are drawn at first, however many match. */
const PAGE = 100;
const FILTERS: Record<string, (job: JobRow) => boolean> = {
  All: () => true,
  Open: (job) => isOpen(job.status),
  Completed: (job) => job.status === 'completed',
  Late: (job) => job.late,
  Provisional: isProvisional,
  Failed: (job) => job.final && job.status !== 'completed' && job.status !== 'cancelled',
  Cancelled: (job) => job.status === 'cancelled',
};

const searchTexts = new WeakMap<JobRow, string>();

function searchText(job: JobRow): string {
  const known = searchTexts.get(job);
  if (known) return known;
  const { job_id, title, group, target, agent, status, reason, gist } = job;
  const text = [job_id, title, group, target, agent, status, reason, gist].join(' ').toLowerCase();
  searchTexts.set(job, text);
  return text;
}

function Table({ jobs }: { jobs: readonly JobRow[] }): VNode {
  return (
    <table class="card jobs">
      <thead>
        <tr>
          {['Job', 'Status', 'Latest', 'Agent', 'Tokens', 'Updated'].map((heading) => (
            <th key={heading}>{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {jobs.map((job) => (
          <tr key={job.job_id}>
            <td>
              <JobLink job={job} />
            </td>
            <td>
              <StatusBadge job={job} />
            </td>
            <td title={job.gist}>{job.gist || spoken(job.reason ?? '')}</td>
            <td>{job.target ?? job.agent}</td>
            <td>{job.usage && compact(job.tokens)}</td>
            <td>
              <Ago at={job.updated_at} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function matching(jobs: readonly JobRow[], search: string, group: string): JobRow[] {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return jobs.filter(
    (job) =>
      (!group || job.group === group) && words.every((word) => searchText(job).includes(word)),
  );
}

export function JobList({ jobs }: { jobs: readonly JobRow[] }): VNode {
  const [view, setView] = useState({ search: '', group: '', filter: 'All', shown: PAGE });
  const { search, group, filter, shown } = view;
  const change = (part: Partial<typeof view>): void => setView({ ...view, shown: PAGE, ...part });
  const groups = useMemo(() => [...new Set(jobs.flatMap((job) => job.group ?? []))], [jobs]);
  const found = useMemo(() => {
    const matches = matching(jobs, search, group);
    return new Map(Object.entries(FILTERS).map(([name, keeps]) => [name, matches.filter(keeps)]));
  }, [jobs, search, group]);
  const rows = found.get(filter) ?? [];
  return (
    <section aria-label="Jobs">
      <h2>Jobs</h2>
      <div class="actions filters">
        <input
          type="search"
          aria-label="Search jobs"
          placeholder="Search jobs ( / )"
          value={search}
          onInput={(event) => change({ search: event.currentTarget.value })}
        />
        {groups.length > 0 && (
          <select
            aria-label="Group"
            onChange={(event) => change({ group: event.currentTarget.value })}
          >
            <option value="">Every group</option>
            {groups.map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        )}
        {[...found].map(([name, { length }]) => (
          <button
            key={name}
            type="button"
            aria-pressed={name === filter}
            onClick={() => change({ filter: name })}
          >
            {name} <small>{length.toLocaleString('en')}</small>
          </button>
        ))}
      </div>
      {rows.length > 0 ? (
        <Table jobs={rows.slice(0, shown)} />
      ) : (
        <p class="empty">
          {jobs.length > 0 ? 'No job matches.' : 'No jobs yet. Start one with "jobwire submit".'}
        </p>
      )}
      {rows.length > shown && (
        <button type="button" class="more" onClick={() => change({ shown: shown + PAGE })}>
          Show more of {rows.length.toLocaleString('en')}
        </button>
      )}
    </section>
  );
}
