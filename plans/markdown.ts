import MarkdownIt, { type Token } from 'markdown-it';
import stripAnsi from 'strip-ansi';
import { DURATION_RULE, millisecondsOf } from '../client/durations.ts';
import { Fault, type Placed, slugOf, type Task } from './tasks.ts';

const BOX = /^\[([ xX])\](?:\s+|$)/;
/** In lower case only, since "Check: that it builds" is prose. It may be a bullet of its own. */
const SETTING = /^[\s>]*(?:[-*+]\s+)?(id|after|start|check|timeout):(.*)$/;
/** The parser takes up to a kilobyte of memory for each. */
const MAX_LINES = 100_000;

// Only blocks matter, and a task's text is passed on as it was written.
const parser = new MarkdownIt({ html: true }).disable('inline');

/** A list item that begins with a box. Its lines count from 0. */
interface Item {
  readonly from: number;
  readonly to: number;
  readonly level: number;
  readonly isDone: boolean;
  readonly title: string;
  /** The lines of the tasks within it, and those of its own that may set something. */
  readonly foreign: [number, number][];
  readonly prose: Set<number>;
}

function itemsOf(tokens: readonly Token[]): Item[] {
  const items: Item[] = [];
  const within: Item[] = [];
  for (const [at, { type, map, level }] of tokens.entries()) {
    const parent = within.at(-1);
    const [from = 0, to = 0] = map ?? [];
    const first =
      type === 'list_item_open' && tokens[at + 2]?.type === 'inline'
        ? (tokens[at + 2]?.content ?? '')
        : '';
    const box = BOX.exec(first);
    if (box) {
      const title = first.split('\n', 1)[0]?.replace(BOX, '').trim() ?? '';
      const item = {
        from,
        to,
        level,
        isDone: /x/i.test(box[1] ?? ''),
        title,
        foreign: [],
        prose: new Set<number>(),
      };
      parent?.foreign.push([from, to]);
      items.push(item);
      within.push(item);
    } else if (type === 'list_item_close' && level === parent?.level) {
      within.pop();
    } else if (type === 'inline' && parent && level <= parent.level + 4) {
      for (let line = from; line < to; line++) parent.prose.add(line);
    }
  }
  return items;
}

function dedented(lines: readonly string[]): string {
  const spaced = lines.map((line) =>
    line.replace(/^[ \t]+/, (indent) => indent.replace(/ {0,3}\t/g, '    ')).trimEnd(),
  );
  const indent = spaced.reduce(
    (least, line) => (line ? Math.min(least, line.search(/\S/)) : least),
    Infinity,
  );
  return spaced
    .map((line) => line.slice(indent))
    .join('\n')
    .replace(/\n+$/, '');
}

function namesIn({ value, line }: Placed<string>): Placed<string>[] {
  return value
    .split(/[\s,`[\]"]+/)
    .filter(Boolean)
    .map((name) => ({ value: name, line }));
}

function taskOf(item: Item, lines: readonly string[], room: number): Task {
  const { from, to, title, isDone } = item;
  const settings = new Map<string, Placed<string>>();
  const after: Placed<string>[] = [];
  const body: string[] = [];
  const skips = new Map(item.foreign);
  for (let at = from + 1; at < to; at = skips.get(at) ?? at + 1) {
    if (skips.has(at)) continue;
    const [, name, given = ''] = (item.prose.has(at) && SETTING.exec(lines[at] ?? '')) || [];
    const placed = { value: given.trim().replace(/^`([^`]*)`$/, '$1'), line: at + 1 };
    if (!name) body.push(lines[at] ?? '');
    else if (!isDone && placed.value === '')
      throw new Fault(placed.line, `"${name}:" has no value. Give it one, or take the line out.`);
    else if (name === 'after') after.push(...namesIn(placed));
    else if (!isDone && settings.has(name))
      throw new Fault(placed.line, `This task sets "${name}" twice. Take one out.`);
    else settings.set(name, placed);
  }
  const line = from + 1;
  const [start, timeout] = [settings.get('start'), settings.get('timeout')];
  const timeoutMs = timeout && millisecondsOf(timeout.value);
  if (timeout && !timeoutMs && !isDone)
    throw new Fault(timeout.line, `A timeout is ${DURATION_RULE}.`);
  const id = settings.get('id') ?? { value: slugOf(title, room), line };
  const prompt = [title, dedented(body)].filter(Boolean).join('\n');
  const agents = start && { ...start, value: namesIn(start).map(({ value }) => value) };
  return {
    line,
    title,
    prompt,
    isDone,
    id,
    after,
    start: agents,
    check: settings.get('check'),
    timeoutMs,
  };
}

/** N1: each item of a checklist is a task, wherever in the lists it stands. `room` is how long an id may be. */
export function tasksOfMarkdown(given: string, room: number): Task[] {
  // Text that was copied from a terminal or a web page would otherwise lose tasks unnoticed.
  const text = stripAnsi(given).replaceAll('\u00a0', ' ').trimEnd();
  const lines = text.split(/\r\n?|\n/, MAX_LINES + 1);
  if (lines.length > MAX_LINES)
    throw new Fault(
      lines.length,
      `A plan may have ${MAX_LINES.toLocaleString('en')} lines. Split it.`,
    );
  return itemsOf(parser.parse(text, {})).map((item) => taskOf(item, lines, room));
}
