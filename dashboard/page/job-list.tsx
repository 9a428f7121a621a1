import type { VNode } from 'preact';
import { type JobRow, type Overview, PAGE } from '../payloads.ts';
import { choose, linkTo } from './place.ts';
import { Ago, dollars, JobLink, Name, Said, StatusBadge } from './words.tsx';

const FEW_GROUPS = 8;

function Table({ jobs }: { jobs: readonly JobRow[] }): VNode {
  return (
    <table class="card jobs">
      <thead>
        <tr>
          {['Job', 'Status', 'Why', 'Agent', 'Cost', 'Updated'].map((heading) => (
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
            <td>
              <Said text={job.why} />
            </td>
            <td>{job.agent ?? job.target}</td>
            <td>{dollars(job.usage?.cost_usd)}</td>
            <td>
              <Ago at={job.updated_at} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function JobList({
  overview,
  place,
}: {
  overview: Overview;
  place: URLSearchParams;
}): VNode {
  const { groups, counts, jobs, job_count } = overview;
  const [search = '', group = '', section = ''] = ['q', 'group', 'section'].map(
    (name) => place.get(name) ?? '',
  );
  const change = (parts: Record<string, string>): void => choose({ shown: '', ...parts });
  const all = {
    section: '',
    label: 'All',
    count: counts.reduce((sum, { count }) => sum + count, 0),
  };
  return (
    <section aria-label="Jobs">
      <h2>Jobs</h2>
      {groups.length > 0 && (
        <nav class="actions filters" aria-label="Groups">
          <small>Groups</small>
          {(group ? [group] : groups.slice(0, FEW_GROUPS)).map((name) => (
            <a key={name} href={linkTo('night', name)}>
              <Name text={name} />
            </a>
          ))}
        </nav>
      )}
      <div class="actions filters">
        <input
          type="search"
          aria-label="Search jobs"
          placeholder="Search jobs and tasks ( / )"
          value={search}
          onInput={(event) => change({ q: event.currentTarget.value })}
        />
        {groups.length > 0 && (
          <select
            aria-label="Group"
            value={group}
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
      </div>
      <div class="actions filters">
        {[all, ...counts].map((one) => (
          <button
            key={one.section}
            type="button"
            aria-pressed={one.section === section}
            onClick={() => change({ section: one.section })}
          >
            {one.label} <small>{one.count.toLocaleString('en')}</small>
          </button>
        ))}
      </div>
      {jobs.length > 0 ? (
        <Table jobs={jobs} />
      ) : (
        <p class="empty">
          {search || group || section
            ? 'No job matches.'
            : 'No jobs yet. Start some with "jobwire plan" or "jobwire submit".'}
        </p>
      )}
      {job_count > jobs.length && (
        <button
          type="button"
          class="more"
          onClick={() => choose({ shown: `${jobs.length + PAGE}` })}
        >
          Show more of {job_count.toLocaleString('en')}
        </button>
      )}
    </section>
  );
}
