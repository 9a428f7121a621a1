import cliTruncate from 'cli-truncate';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import type { JobState } from '../protocol/state.ts';
import { isOpen } from '../protocol/statuses.ts';
import type { AgentInfo } from '../protocol/team.ts';
import { accountOf, SECTION_ORDER, sectionOf } from './account.ts';
import type { Fleet } from './fleet.ts';
import { gistOf } from './job-text.ts';
import { paint, span, type Tone, toneOf } from './layout.ts';
import { oneLine } from './safe-text.ts';
import { tally } from './summary-text.ts';

export interface Size {
  readonly columns: number;
  readonly rows: number;
}

interface Line {
  readonly cells: readonly string[];
  /** For the second cell, which is the status. */
  readonly tone: Tone;
}

/** What needs a person first, and within each section what changed last. */
export function inReadingOrder(fleet: Fleet): JobState[] {
  const placeOf = (state: JobState): number => SECTION_ORDER.indexOf(sectionOf(state, fleet));
  const timeOf = (state: JobState): number => Date.parse(state.ended_at ?? state.created_at);
  return [...fleet.jobs.values()]
    .map((state) => ({ state, place: placeOf(state), ms: timeOf(state) }))
    .sort((a, b) => a.place - b.place || b.ms - a.ms)
    .map(({ state }) => state);
}

function jobLine(state: JobState, fleet: Fleet): Line {
  const { nowMs } = fleet;
  const { section, why } = accountOf(state, fleet);
  const { status, reason } = state;
  const mark = state.late ? 'late' : state.stalled && isOpen(status) ? 'stalled' : reason;
  const gist = section === 'waiting_on_you' ? why : gistOf(state);
  const cells = [
    state.job_id,
    mark ? `${status}/${mark}` : status,
    span(nowMs - Date.parse(state.ended_at ?? state.started_at ?? state.created_at)),
    state.target ?? state.role ?? '-',
    [state.title, gist].filter(Boolean).join(': '),
  ];
  return { cells, tone: toneOf(state) };
}

function agentLine(agent: AgentInfo): Line {
  const { status, held } = agent;
  const cells = [agent.name ?? agent.target, held ? 'held' : status, agent.kind, agent.job_id];
  const tone = status === 'working' ? 'cyan' : status === 'idle' && !held ? 'dim' : 'yellow';
  return { cells: cells.map((cell) => cell ?? '-'), tone };
}

/** At most `room` lines, the heading and the count of what is left out included. */
function table<Item>(
  heading: readonly string[],
  items: readonly Item[],
  lineOf: (item: Item) => Line,
  room: number,
): string[] {
  if (items.length === 0 || room < 2) return [];
  const shown = items.slice(0, items.length < room ? items.length : room - 2).map(lineOf);
  const rows = [heading, ...shown.map(({ cells }) => cells.map((cell) => oneLine(cell, 1000)))];
  const widths = heading.map((_, at) =>
    rows.reduce((widest, row) => Math.max(widest, stringWidth(row[at] ?? '')), 0),
  );
  const lines = rows.map((row, index) => {
    const padded = row.map((cell, at) =>
      at === row.length - 1 ? cell : cell + ' '.repeat((widths[at] ?? 0) - stringWidth(cell)),
    );
    const tone = shown[index - 1]?.tone;
    if (!tone) return paint('bold', padded.join('  '));
    return padded
      .with(1, paint(tone, padded[1] ?? ''))
      .join('  ')
      .trimEnd();
  });
  const left = items.length - shown.length;
  return left > 0 ? [...lines, paint('dim', `and ${left} more`)] : lines;
}

/** Without a size it holds everything. */
export function frameOf(fleet: Fleet, title: string, size?: Size): string[] {
  const { agents } = fleet;
  const jobs = inReadingOrder(fleet);
  const sections = jobs.map((state) => sectionOf(state, fleet));
  const counts = tally((section) => sections.filter((other) => other === section).length);
  const head = [
    title,
    ...wrapAnsi(counts || 'No jobs.', size?.columns ?? Infinity).split('\n'),
    '',
  ];
  const room = (size?.rows ?? Infinity) - head.length - 1;
  const agentRoom = size ? Math.max(Math.floor(room / 3), room - jobs.length - 1) : Infinity;
  const below = table(['AGENT', 'STATUS', 'KIND', 'JOB'], agents, agentLine, agentRoom);
  const above = table(
    ['JOB', 'STATUS', 'FOR', 'WHERE', 'WHAT'],
    jobs,
    (state) => jobLine(state, fleet),
    room - below.length,
  );
  const lines = [
    ...head,
    ...above,
    ...(above.length > 0 && below.length > 0 ? [''] : []),
    ...below,
  ];
  return size ? lines.slice(0, size.rows).map((line) => cliTruncate(line, size.columns)) : lines;
}
