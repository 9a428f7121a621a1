import { quote } from 'shlex';
import type { Alert } from '../protocol/state.ts';
import { accountOf, type Section } from './account.ts';
import { counted } from './layout.ts';
import { oneLine } from './safe-text.ts';
import { fleetAround, type Source, statesOf, wholeFleet } from './source.ts';
import { REPORT_ORDER, summarise } from './summary.ts';
import { costOf, tally } from './summary-text.ts';

// What a person who is away is told.

export interface JobNotice {
  readonly job_id: string;
  readonly title: string | null;
  readonly group: string | null;
  readonly section: Section;
  readonly why: string;
  readonly command: string;
}

export interface GroupNotice {
  readonly group: string;
  readonly why: string;
  readonly command: string;
}

export interface Notice {
  readonly title: string;
  readonly jobs: readonly JobNotice[];
  readonly groups: readonly GroupNotice[];
}

const TROUBLE: readonly Section[] = ['waiting_on_you', 'stopped', 'undelivered', 'failed'];
/** What the mesh has put right by itself, or what follows from something that was told. */
const NO_NEWS = [
  'late',
  'reopened',
  'restarted',
  'cancelled',
  'expired',
  'displaced',
  'gap',
  'restored',
];

export function isNews({ kind }: Alert): boolean {
  return !NO_NEWS.includes(kind);
}

async function jobNotices(source: Source, ids: readonly string[]): Promise<JobNotice[]> {
  const states = await statesOf(source, ids);
  const fleet = await fleetAround(source, states);
  return states
    .map((state) => ({ state, ...accountOf(state, fleet) }))
    .filter(({ section }) => TROUBLE.includes(section))
    .sort((a, b) => TROUBLE.indexOf(a.section) - TROUBLE.indexOf(b.section))
    .map(({ state: { job_id, title, group }, section, why, next }) => ({
      job_id,
      title: title && oneLine(title, 100),
      group,
      section,
      why: oneLine(why, 500),
      command: next[0]?.command ?? `jobwire explain ${job_id}`,
    }));
}

/** Nothing if the group is at work again. */
async function groupNotice(source: Source, group: string): Promise<GroupNotice[]> {
  const summary = summarise(await wholeFleet(source, group), [], { sinceMs: 0, group });
  const halted = summary.waiting_on_you.find(({ reason }) => reason === 'halted');
  if (!halted && summary.still_open.length + summary.waiting_on_you.length > 0) return [];
  const cost = costOf(summary.spent);
  const outcome = `${tally((section) => summary[section].length, REPORT_ORDER)}${cost ? `, for ${cost}` : ''}.`;
  const why = halted
    ? `${halted.why} So far: ${outcome}`
    : `The group ${oneLine(group)} has ended: ${outcome}`;
  return [
    { group, why, command: halted?.next[0]?.command ?? `jobwire report --group ${quote(group)}` },
  ];
}

/** Tells how things stand now, so a job that has come right since its alert is left out. */
export async function noticeFrom(
  source: Source,
  alerts: readonly Alert[],
): Promise<Notice | undefined> {
  const news = alerts.filter(isNews);
  const jobs = await jobNotices(source, [
    ...new Set(
      news.flatMap(
        ({ job_id, cause }) => job_id ?? (cause?.kind === 'bridge_offline' ? cause.job_ids : []),
      ),
    ),
  ]);
  const names = new Set(
    news.flatMap(({ job_id, cause }) =>
      job_id === null && cause && 'group' in cause ? cause.group : [],
    ),
  );
  const groups = (await Promise.all([...names].map((name) => groupNotice(source, name)))).flat();
  const heads = [
    jobs.length > 0 && `${counted(jobs.length, 'job')} to look at`,
    groups.length > 0 && `${counted(groups.length, 'group')} over`,
  ].filter(Boolean);
  return heads.length > 0 ? { title: `jobwire: ${heads.join(', ')}`, jobs, groups } : undefined;
}

/** As many whole entries as fit, and then how many more there are. */
export function noticeText(
  { title, jobs, groups }: Notice,
  fits: (text: string) => boolean,
): string {
  const entries = [
    ...groups.map(({ why, command }) => `${why}\n${command}`),
    ...jobs.map(
      (job) => `${[job.job_id, job.title].filter(Boolean).join(': ')}\n${job.why}\n${job.command}`,
    ),
  ];
  const textOf = (count: number): string => {
    const more = entries.length - count;
    return [title, ...entries.slice(0, count), more > 0 && `And ${more} more:\njobwire report`]
      .filter(Boolean)
      .join('\n\n');
  };
  let count = 0;
  while (count < entries.length && fits(textOf(count + 1))) count++;
  return textOf(count);
}
