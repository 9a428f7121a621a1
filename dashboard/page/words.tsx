import type { VNode } from 'preact';
import { formatDuration } from '../../protocol/durations.ts';
import { isOpen, isProvisional } from '../../protocol/statuses.ts';
import type { NextStep } from '../../views/next-steps.ts';
import { visible } from '../../views/spelled-out.ts';
import type { Relative } from '../payloads.ts';
import { linkTo } from './place.ts';

const DATE_TIME = new Intl.DateTimeFormat([], {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});

export function spoken(name: string): string {
  return name.replaceAll('_', ' ');
}

/** Somebody's name for a thing. Its direction stays its own, and does not reorder what is around it. */
export function Name({ text }: { text: string }): VNode {
  return <bdi>{visible(text)}</bdi>;
}

/** Sentences that may quote an agent. */
export function Said({ text }: { text: string }): VNode {
  return <p>{visible(text)}</p>;
}

export function NextSteps({ steps }: { steps: readonly NextStep[] }): VNode {
  return (
    <ul class="next">
      {steps.map(({ command, why }) => (
        <li key={command}>
          <code>{visible(command)}</code> <small>{why}</small>
        </li>
      ))}
    </ul>
  );
}

export function dollars(usd: number | null | undefined): string {
  return usd == null ? '' : `$${usd.toFixed(usd < 0.1 ? 4 : 2)}`;
}

export function roughly(ms: number): string {
  if (ms >= 172_800_000) return `${Math.floor(ms / 86_400_000)}d`;
  const unitMs = ms < 60_000 ? 1000 : 60_000;
  return ms < 1000 ? '1s' : formatDuration(ms - (ms % unitMs));
}

export function dateTime(at: string | number): string {
  return DATE_TIME.format(new Date(at));
}

export function Ago({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={dateTime(at)}>
      {roughly(Date.now() - Date.parse(at))} ago
    </time>
  );
}

export function JobLink({ job }: { job: { job_id: string; title?: string | null } }): VNode {
  return (
    <a href={linkTo('job', job.job_id)}>
      <Name text={job.title || job.job_id} />
    </a>
  );
}

export function StatusBadge({ job }: { job: Relative['job'] }): VNode {
  const stalled = job.stalled && isOpen(job.status);
  return (
    <span class="badges">
      <span class={`badge ${job.status}`}>
        {job.landed?.commit ? 'landed' : spoken(job.status)}
      </span>
      {job.late && <span class="badge late">late</span>}
      {stalled && <span class="badge blocked">stalled</span>}
      {isProvisional(job) && <span class="badge">only a guess</span>}
    </span>
  );
}
