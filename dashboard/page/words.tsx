import type { VNode } from 'preact';
import { formatDuration } from '../../protocol/durations.ts';
import { isOpen, isProvisional } from '../../protocol/statuses.ts';
import type { JobRow } from '../payloads.ts';

const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

export function spoken(name: string): string {
  return name.replaceAll('_', ' ');
}

/** Marks that would reorder or hide part of a command are spelled out. */
export function visible(text: string): string {
  return text.replace(
    /(?![\n\t\r])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function compact(count: number): string {
  return COMPACT.format(count);
}

export function roughly(ms: number): string {
  if (ms >= 172_800_000) return `${Math.floor(ms / 86_400_000)}d`;
  const unitMs = ms < 60_000 ? 1000 : 60_000;
  return ms < 1000 ? '1s' : formatDuration(ms - (ms % unitMs));
}

export function clockTime(at: string | number): string {
  return new Date(at).toLocaleTimeString([], { hourCycle: 'h23' });
}

export function Ago({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {roughly(Date.now() - Date.parse(at))} ago
    </time>
  );
}

export function JobLink({ job }: { job: { job_id: string; title?: string | null } }): VNode {
  return <a href={`#job=${job.job_id}`}>{job.title || job.job_id}</a>;
}

export function StatusBadge({ job }: { job: Omit<JobRow, 'gist' | 'tokens'> }): VNode {
  const stalled = job.stalled && isOpen(job.status);
  return (
    <span class="badges">
      <span class={`badge ${job.status}`}>{spoken(job.status)}</span>
      {job.late && <span class="badge late">late</span>}
      {stalled && <span class="badge blocked">stalled</span>}
      {isProvisional(job) && <span class="badge">provisional</span>}
    </span>
  );
}
