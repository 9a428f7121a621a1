import { z } from 'zod';
import { parseJson } from '../protocol/basics.ts';
import { Fault, type Task } from './tasks.ts';

// N1: backlogs from beads and GitHub. Strangers may have written them, so their text sets nothing.

const prose = z.string().nullish();

const beadSchema = z.object({
  id: z.string(),
  title: z.string(),
  description: prose,
  design: prose,
  acceptance_criteria: prose,
  notes: prose,
  status: z.string().default('open'),
  priority: z.number().default(2),
  issue_type: prose,
  dependencies: z.array(z.object({ depends_on_id: prose, type: prose })).nullish(),
});

const numbered = z.array(z.object({ number: z.int() }));
const issueSchema = z.object({
  number: z.int(),
  title: z.string(),
  body: prose,
  state: prose,
  blockedBy: z
    .union([numbered, z.object({ nodes: numbered }).transform(({ nodes }) => nodes)])
    .nullish(),
});

interface Entry {
  readonly line: number;
  readonly id: string;
  readonly title: string;
  readonly texts: readonly (string | null | undefined)[];
  /** `elsewhere`: somebody is at it, or it is put off. */
  readonly state: 'open' | 'done' | 'elsewhere';
  readonly after: readonly string[];
  readonly priority: number;
}

function entryOf(value: unknown, line: number): Entry[] {
  if ((value as { _type?: unknown } | undefined)?._type === 'memory') return [];
  const issue = issueSchema.safeParse(value).data;
  if (issue) {
    const state = /^closed$/i.test(issue.state ?? '') ? 'done' : 'open';
    return [
      {
        line,
        id: `${issue.number}`,
        title: issue.title,
        texts: [issue.body],
        state,
        after: issue.blockedBy?.map(({ number }) => `${number}`) ?? [],
        priority: 0,
      },
    ];
  }
  const bead = beadSchema.safeParse(value).data;
  if (!bead)
    throw new Fault(
      line,
      'This is neither an issue of beads, with an id and a title, nor one of "gh issue list --json number,title,body".',
    );
  const { id, title, status, priority, acceptance_criteria: criteria } = bead;
  const isOpen = (status === 'open' || status === 'blocked') && bead.issue_type !== 'epic';
  const after =
    bead.dependencies?.flatMap(
      ({ type, depends_on_id }) => (type === 'blocks' && depends_on_id) || [],
    ) ?? [];
  const texts = [
    bead.description,
    bead.design,
    criteria && `Acceptance criteria:\n${criteria}`,
    bead.notes,
  ];
  return [
    {
      line,
      id,
      title,
      texts,
      state: status === 'closed' ? 'done' : isOpen ? 'open' : 'elsewhere',
      after,
      priority,
    },
  ];
}

function entriesOf(text: string): Entry[] {
  const whole = parseJson<{ data?: unknown }>(text);
  const list = Array.isArray(whole) ? whole : whole?.data;
  if (Array.isArray(list)) return list.flatMap((value) => entryOf(value, 1));
  return text
    .split(/\r\n?|\n/)
    .flatMap((line, at) => (line.trim() === '' ? [] : entryOf(parseJson(line), at + 1)));
}

export function isTrackerExport(text: string): boolean {
  return /^\s*(\{|\[\s*[{\]])/.test(text);
}

/** What an export leaves out, such as closed issues, counts as done. What waits for work that is `elsewhere` is left out too. */
export function tasksOfTracker(text: string): Task[] {
  const entries = entriesOf(text).sort((a, b) => a.priority - b.priority);
  const ids = new Set(entries.map(({ id }) => id));
  const followers = new Map<string, string[]>();
  for (const { id, after, state } of entries)
    if (state === 'open')
      for (const one of after) followers.set(one, [...(followers.get(one) ?? []), id]);
  const leftOut = new Set(entries.filter(({ state }) => state === 'elsewhere').map(({ id }) => id));
  for (const id of leftOut) for (const next of followers.get(id) ?? []) leftOut.add(next);
  return entries
    .filter(({ id }) => !leftOut.has(id))
    .map(({ line, id, title, texts, state, after }) => ({
      line,
      title,
      prompt: [title, ...texts].filter(Boolean).join('\n\n').replace(/\r\n?/g, '\n'),
      isDone: state === 'done',
      id: { value: id, line },
      after: after.filter((one) => ids.has(one)).map((value) => ({ value, line })),
    }));
}
