import type { VNode } from 'preact';
import type { JobState } from '../../protocol/state.ts';
import { isOpen } from '../../protocol/statuses.ts';
import type { JobView, Relative } from '../payloads.ts';
import { Action } from './actions.tsx';
import { chartOf } from './chart.ts';
import { History } from './history.tsx';
import { useLoaded } from './live.ts';
import { Requests } from './needs.tsx';
import { linkTo, useScrollMemory } from './place.ts';
import { Changes, Outputs, Screen, Text } from './texts.tsx';
import { Timeline } from './timeline.tsx';
import { dateTime, dollars, JobLink, Name, NextSteps, Said, StatusBadge } from './words.tsx';

function Heading({ view: { state, retry } }: { view: JobView }): VNode {
  const { job_id, title, target, agent, group, attempt, revision } = state;
  const path = `/api/jobs/${job_id}`;
  return (
    <div>
      <h1>
        <Name text={title || job_id} />
      </h1>
      {/* Each button has a place of its own, so that neither can come to lie where the other was. */}
      <div class="heading">
        <div>
          {!state.final && (
            <Action
              label="Cancel job"
              path={`${path}/cancel`}
              revision={revision}
              question="Cancel this job, and interrupt its agent?"
            />
          )}
        </div>
        <div>
          {retry === 'here' && (
            <Action
              label="Retry"
              path={`${path}/retry`}
              revision={revision}
              question="Start another attempt of this job?"
            />
          )}
        </div>
      </div>
      <StatusBadge job={state} />{' '}
      <small>{[job_id, target, agent, `attempt ${attempt}`].filter(Boolean).join(' · ')}</small>{' '}
      {group && (
        <a href={linkTo('night', group)}>
          Group <Name text={group} />
        </a>
      )}
    </div>
  );
}

function Lead({ view: { state, told, retry } }: { view: JobView }): VNode {
  const again = `jobwire retry ${state.job_id}`;
  const isTold = retry !== 'terminal' || told.next.some(({ command }) => command === again);
  return (
    <section
      class={`card stack lead ${told.needs_person ? 'blocked' : state.status}`}
      aria-label="How it stands"
    >
      <Said text={told.why} />
      <small>{[told.evidence, told.outlook].filter(Boolean).join(' ')}</small>
      <NextSteps
        steps={isTold ? told.next : [...told.next, { command: again, why: 'run it again' }]}
      />
    </section>
  );
}

function Relatives({ relatives }: { relatives: readonly Relative[] }): VNode {
  return (
    <section class="card" aria-label="Related jobs">
      <h2>Related jobs</h2>
      <ul class="steps">
        {relatives.map(({ relation, job }) => (
          <li key={`${relation} ${job.job_id}`}>
            <small>{relation}</small>
            <div>
              <JobLink job={job} /> <StatusBadge job={job} />
            </div>
          </li>
        ))}
      </ul>
    </section>
  );
}

function Facts({ state: { usage, created_at, started_at, ended_at } }: { state: JobState }): VNode {
  const facts = {
    Submitted: dateTime(created_at),
    Started: started_at && dateTime(started_at),
    Ended: ended_at && dateTime(ended_at),
    'Tokens in': usage?.input_tokens.toLocaleString('en'),
    Cached: usage?.cached_tokens.toLocaleString('en'),
    'Tokens out': usage?.output_tokens.toLocaleString('en'),
    Cost: dollars(usage?.cost_usd),
  };
  return (
    <dl class="card">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

function Job({ view }: { view: JobView }): VNode {
  const { state, told, relatives, prompt } = view;
  useScrollMemory(`job ${state.job_id} ${state.created_at}`);
  const approvals = state.approvals.filter(({ status }) => status === 'open');
  const hasPane =
    state.target !== null && !state.final && (isOpen(state.status) || state.reason !== 'pane_gone');
  return (
    <article class="stack">
      <Heading view={view} />
      <Lead view={view} />
      <Requests job={{ ...state, ...told, approvals }} />
      <div class="columns">
        <div class="stack">
          {hasPane && <Screen jobId={state.job_id} />}
          <Outputs state={state} />
          {state.work?.commit && <Changes state={state} />}
          <section class="card" aria-label="Timeline">
            <h2>Timeline</h2>
            <Timeline chart={chartOf(view, Date.now())} />
          </section>
          <History view={view} />
        </div>
        <div class="stack">
          {prompt && (
            <section class="card" aria-label="Task">
              <h2>Task</h2>
              <Text text={prompt} />
            </section>
          )}
          {relatives.length > 0 && <Relatives relatives={relatives} />}
          <Facts state={state} />
        </div>
      </div>
    </article>
  );
}

export function JobPage({ jobId }: { jobId: string }): VNode {
  const { value, failure } = useLoaded<JobView>(`/api/jobs/${encodeURIComponent(jobId)}`);
  return value ? <Job view={value} /> : <p class="empty">{failure ?? 'Loading…'}</p>;
}
