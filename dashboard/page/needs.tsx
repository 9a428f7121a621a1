import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Approval } from '../../protocol/state.ts';
import type { JobRow } from '../payloads.ts';
import { Decision } from './actions.tsx';
import { JobLink, NextSteps, Said } from './words.tsx';

const FEW = 12;

export type Needy = Pick<JobRow, 'job_id' | 'title' | 'why' | 'next' | 'approvals'>;

interface Need {
  readonly job: Needy;
  readonly request?: Approval;
}

function needsOf(job: Needy): [string, Need][] {
  if (job.approvals.length === 0) return [[`${job.job_id} ${job.why}`, { job }]];
  return job.approvals.map((request) => [request.request_id, { job, request }]);
}

/** A card keeps its place and its text, even when it is over, until the person clears it or looks away. New ones come last. */
function useSteady(jobs: readonly Needy[]): { cards: [string, Need, boolean][]; clear(): void } {
  const shown = useRef(new Map<string, Need>()).current;
  const [, redraw] = useState({});
  const now = new Map(jobs.flatMap(needsOf));
  for (const [key, need] of now) if (!shown.has(key)) shown.set(key, need);
  const clear = (): void => {
    shown.clear();
    redraw({});
  };
  useEffect(() => {
    document.addEventListener('visibilitychange', clear);
    return () => document.removeEventListener('visibilitychange', clear);
  }, []);
  return { cards: [...shown].map(([key, need]) => [key, need, !now.has(key)]), clear };
}

function Card({ need: { job, request }, isOver }: { need: Need; isOver: boolean }): VNode {
  return (
    <li class={isOver ? 'card need over' : 'card need'}>
      <div class="line">
        <strong>
          <JobLink job={job} />
        </strong>
        <span class={isOver ? 'badge' : 'badge blocked'}>{isOver ? 'Over' : 'Waiting'}</span>
      </div>
      {request ? (
        <Decision request={request} isOver={isOver} />
      ) : (
        <>
          <Said text={job.why} />
          <NextSteps steps={job.next} />
        </>
      )}
    </li>
  );
}

/** For a job's own page. */
export function Requests({ job }: { job: Needy }): VNode {
  const { cards } = useSteady(job.approvals.length > 0 ? [job] : []);
  return (
    <ul class="stack" hidden={cards.length === 0}>
      {cards.map(([key, need, isOver]) => (
        <Card key={key} need={need} isOver={isOver} />
      ))}
    </ul>
  );
}

export function Needs({ jobs, count }: { jobs: readonly Needy[]; count: number }): VNode {
  const [room, setRoom] = useState(FEW);
  const { cards, clear } = useSteady(jobs);
  const over = cards.filter(([, , isOver]) => isOver).length;
  // A request is never left out, since it expires.
  const shown = cards.filter(([, { request }], at) => request || at < room);
  return (
    <section aria-label="Waiting on you">
      <div class="line title">
        <h2>
          Waiting on you <small>{count || ''}</small>
        </h2>
        <button type="button" class={over === 0 ? 'invisible' : ''} onClick={clear}>
          Clear what is over
        </button>
      </div>
      <ul class="needs">
        {shown.map(([key, need, isOver]) => (
          <Card key={key} need={need} isOver={isOver} />
        ))}
      </ul>
      {count === 0 && <p class="empty">Nothing is waiting for you.</p>}
      {cards.length > shown.length && (
        <button type="button" class="more" onClick={() => setRoom(room + 4 * FEW)}>
          Show more
        </button>
      )}
    </section>
  );
}
