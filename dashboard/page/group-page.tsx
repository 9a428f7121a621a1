import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { isOpen } from '../../protocol/statuses.ts';
import { type GroupView, PAGE } from '../payloads.ts';
import { useLoaded } from './live.ts';
import { linkTo, useScrollMemory } from './place.ts';
import { dateTime, dollars, JobLink, Name, roughly, Said, StatusBadge } from './words.tsx';

type Task = GroupView['jobs'][number];

function endOf({ ended_at }: Task): number {
  return ended_at ? Date.parse(ended_at) : Date.now();
}

function TaskRow({ job, fromMs, toMs }: { job: Task; fromMs: number; toMs: number }): VNode {
  const { started_at, landed, after, status } = job;
  const share = (ms: number): string => `${(100 * ms) / Math.max(1, toMs - fromMs)}%`;
  const startMs = started_at ? Date.parse(started_at) : undefined;
  const facts = [
    landed?.commit && `${landed.branch} ${landed.commit.slice(0, 10)}`,
    job.attempt_text,
    dollars(job.usage?.cost_usd),
  ];
  return (
    <li>
      <div>
        <JobLink job={job} /> <small>{facts.filter(Boolean).join(' · ')}</small>
        {after.length > 0 && (
          <small class="follows">
            after{' '}
            {after.map((id) => (
              <a key={id} href={linkTo('job', id)}>
                {id}
              </a>
            ))}
          </small>
        )}
        {status !== 'completed' && (!isOpen(status) || job.section === 'waiting_on_you') && (
          <Said text={job.why} />
        )}
      </div>
      <StatusBadge job={job} />
      <div class="track">
        {startMs !== undefined && (
          <span
            class={`stretch ${job.late ? 'late' : status}`}
            style={{ left: share(startMs - fromMs), width: share(endOf(job) - startMs) }}
          >
            <span>{roughly(endOf(job) - startMs)}</span>
          </span>
        )}
      </div>
    </li>
  );
}

function Night({
  group,
  view: { jobs, counts, cost_usd },
}: {
  group: string;
  view: GroupView;
}): VNode {
  useScrollMemory(`group ${group}`);
  const [room, setRoom] = useState(5 * PAGE);
  const fromMs = jobs.reduce((least, job) => Math.min(least, Date.parse(job.created_at)), Infinity);
  const toMs = jobs.reduce((most, job) => Math.max(most, endOf(job)), 0);
  const shown = jobs.slice(0, room);
  return (
    <article class="stack">
      <div>
        <h1>
          <Name text={group} />
        </h1>
        <small>
          {dateTime(fromMs)} to {dateTime(toMs)}
        </small>
      </div>
      <dl class="card">
        {[
          ...counts.filter(({ count }) => count > 0),
          { label: 'Cost', count: dollars(cost_usd) || 'not reported' },
        ].map(({ label, count }) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{count}</dd>
          </div>
        ))}
      </dl>
      {[...new Set(shown.map(({ wave }) => wave))].map((wave) => (
        <section key={wave} class="card" aria-label={`Wave ${wave}`}>
          <h2>
            Wave {wave}{' '}
            <small>
              {wave === 1 ? 'These follow no other task. A bar is the latest attempt.' : ''}
            </small>
          </h2>
          <ul class="tasks">
            {shown
              .filter((job) => job.wave === wave)
              .map((job) => (
                <TaskRow key={job.job_id} job={job} fromMs={fromMs} toMs={toMs} />
              ))}
          </ul>
        </section>
      ))}
      {jobs.length > room && (
        <button type="button" class="more" onClick={() => setRoom(room + 5 * PAGE)}>
          Show more of {jobs.length.toLocaleString('en')}
        </button>
      )}
    </article>
  );
}

export function GroupPage({ group }: { group: string }): VNode {
  const { value, failure } = useLoaded<GroupView>(
    `/api/group?${new URLSearchParams({ name: group })}`,
  );
  if (value?.jobs.length) return <Night group={group} view={value} />;
  return <p class="empty">{value ? 'No job is in this group.' : (failure ?? 'Loading…')}</p>;
}
