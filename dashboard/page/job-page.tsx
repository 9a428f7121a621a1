import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { HistoryEntry } from '../../protocol/state.ts';
import { isOpen, isProvisional } from '../../protocol/statuses.ts';
import { type JobView, MAX_STEPS } from '../payloads.ts';
import { Action, Decision } from './actions.tsx';
import { call } from './api.ts';
import { type Chart, chartOf } from './chart.ts';
import { Timeline } from './timeline.tsx';
import { clockTime, StatusBadge, spoken } from './words.tsx';

/** Output, and a report that was refused, come without a new revision. */
const POLL_MS = 2000;

function useJob(jobId: string, revision: number | undefined): { view?: JobView; failure?: string } {
  const [job, setJob] = useState<{ view?: JobView; failure?: string }>({});
  const wake = useRef((): void => undefined);
  useEffect(() => wake.current(), [revision]);
  useEffect(() => {
    let shown = true;
    const follow = async (): Promise<void> => {
      for (let history: HistoryEntry[] = []; shown; ) {
        const woken = new Promise<void>((resolve) => {
          wake.current = resolve;
          setTimeout(resolve, POLL_MS);
        });
        try {
          if (document.hidden && history.length > 0) continue;
          const after = history.at(-1)?.revision ?? 0;
          const response = await call(`/api/jobs/${encodeURIComponent(jobId)}?after=${after}`);
          const view: JobView = await response.json();
          history = [...history, ...view.history].slice(-MAX_STEPS);
          setJob({ view: { ...view, history } });
        } catch (error) {
          setJob((last) => ({ ...last, failure: (error as Error).message }));
        } finally {
          await woken;
        }
      }
    };
    void follow();
    return () => {
      shown = false;
    };
  }, [jobId]);
  return job;
}

function standingOf({ state }: JobView, { late }: Chart): string {
  if (state.late) {
    const result = late ? `The result came ${late.label}` : 'The result came late';
    return `${result}, after the verdict "${spoken(state.revised_from ?? '')}", and replaced it.`;
  }
  const { kind, detail, at } = state.evidence;
  const basis = `Rests on ${spoken(kind)} at ${clockTime(at)}${detail ? `: ${detail}` : '.'}`;
  return isProvisional(state) ? `${basis} A result can still replace this verdict.` : basis;
}

function Step({ entry }: { entry: HistoryEntry }): VNode {
  const { report, outcome, note, evidence, screen } = entry;
  return (
    <li>
      <time dateTime={entry.at}>{clockTime(entry.at)}</time>
      <span>
        {spoken(report?.event ?? entry.kind)}
        {outcome && outcome !== 'applied' && ` (${outcome})`}
      </span>
      <span class={`badge ${entry.status}`}>{spoken(entry.status)}</span>
      <div>
        {report?.detail ?? note ?? (report ? '' : evidence?.detail)}
        {screen && (
          <details>
            <summary>The pane at that moment</summary>
            <pre>{screen}</pre>
          </details>
        )}
      </div>
    </li>
  );
}

function Beside({ view: { state, output, prompt } }: { view: JobView }): VNode {
  const { usage, job_id } = state;
  const facts = {
    'Tokens in': usage?.input_tokens.toLocaleString('en'),
    Cached: usage?.cached_tokens.toLocaleString('en'),
    'Tokens out': usage?.output_tokens.toLocaleString('en'),
    Cost: usage?.cost_usd == null ? undefined : `$${usage.cost_usd.toFixed(4)}`,
  };
  return (
    <div class="stack">
      <section class="card" aria-label="Output">
        <h2>{output.partial && output.text ? 'Written so far' : 'Output'}</h2>
        {output.text ? <pre>{output.text}</pre> : <small>No answer.</small>}
        {output.cut && <small>This is a part. "jobwire output {job_id}" gives it all.</small>}
      </section>
      <section class="card" aria-label="Usage">
        <h2>Usage</h2>
        {!usage && <small>None was reported.</small>}
        <dl>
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
      </section>
      {prompt && (
        <section class="card" aria-label="Prompt">
          <h2>Prompt</h2>
          <pre>{prompt}</pre>
        </section>
      )}
    </div>
  );
}

function Heading({ view: { state, headless } }: { view: JobView }): VNode {
  const { job_id, title, target, agent, group, attempt, reason } = state;
  const facts = [job_id, target, agent, group, `attempt ${attempt}`, reason && spoken(reason)];
  const path = `/api/jobs/${job_id}`;
  const ended = !isOpen(state.status);
  return (
    <div class="heading">
      <div>
        <h1>{title || job_id}</h1>
        <StatusBadge job={state} /> <small>{facts.filter(Boolean).join(' · ')}</small>
      </div>
      <div class="actions">
        {ended && headless && (
          <small>
            To run it again: <code>jobwire retry {job_id}</code>
          </small>
        )}
        {ended && !headless && (
          <Action
            label="Retry"
            path={`${path}/retry`}
            question="Start another attempt of this job?"
          />
        )}
        {!state.final && (
          <Action
            label="Cancel job"
            path={`${path}/cancel`}
            question="Cancel this job, and interrupt its agent?"
          />
        )}
      </div>
    </div>
  );
}

export function JobPage({ jobId, revision }: { jobId: string; revision?: number }): VNode {
  const { view, failure } = useJob(jobId, revision);
  if (!view) return <p class="empty">{failure ?? 'Loading…'}</p>;
  const chart = chartOf(view, Date.now());
  const requests = view.state.approvals.filter((request) => request.status === 'open');
  return (
    <article class="stack">
      <Heading view={view} />
      {failure && <p class="failure">{failure}</p>}
      {requests.map((request) => (
        <div key={request.request_id} class="card need">
          <Decision request={request} />
        </div>
      ))}
      <div class="columns">
        <div class="stack">
          <section class="card" aria-label="Timeline">
            <h2>Timeline</h2>
            <p class={view.state.late ? 'standing late' : 'standing'}>{standingOf(view, chart)}</p>
            <Timeline chart={chart} />
          </section>
          <section class="card" aria-label="History">
            <h2>
              History <small>{view.history.length === MAX_STEPS && `the last ${MAX_STEPS}`}</small>
            </h2>
            <ol class="steps">
              {view.history.map((entry) => (
                <Step key={entry.seq} entry={entry} />
              ))}
            </ol>
          </section>
        </div>
        <Beside view={view} />
      </div>
    </article>
  );
}
