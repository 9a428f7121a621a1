import { randomUUID } from 'node:crypto';
import { PROBE, unescapePrinted } from './escapes.ts';

/** Enough to tell that a pane has printed, ended or entered a mode. None holds a space. */
const BRIEF_FIELDS = [
  'pid',
  'pane_id',
  'pane_pid',
  'session_id',
  'window_index',
  'window_activity',
  'pane_dead',
  'pane_in_mode',
] as const;

/** These take tmux three times as long. */
const OTHER_FIELDS = [
  'start_time',
  'session_name',
  'window_name',
  'window_id',
  'window_active',
  'pane_index',
  'pane_active',
  'pane_input_off',
  'pane_synchronized',
  'pane_width',
  'pane_height',
  'pane_current_command',
  'pane_current_path',
  'pane_title',
] as const;
const FIELDS = [...BRIEF_FIELDS, ...OTHER_FIELDS];

/** One line of `list-panes`. A pane of a linked window has one for each of its sessions. */
export type Row = Readonly<Record<(typeof FIELDS)[number], string>>;

export interface Capture {
  readonly screen: string;
  readonly cursorRow: number;
  readonly cursorColumn: number;
}

function newMark(): string {
  return `<${randomUUID().slice(0, 13)}>`;
}

function rowOf(values: readonly string[]): Row {
  return Object.fromEntries(FIELDS.map((field, at) => [field, values[at] ?? ''])) as Row;
}

/** How one server is asked for its panes and their screens, and how its answers are read. */
export class Formats {
  /** No pane can print these, so they separate what panes print. */
  private readonly mark = newMark();
  private readonly lineMark = newMark();
  private readonly endMark = newMark();
  /** The last listing, by the brief part of each line. */
  private lines = new Map<string, { line: string; row: Row }>();

  /** A window that has printed nothing since `quietSinceS` is listed in brief. */
  listCommands(quietSinceS: number | null): string[] {
    const brief = BRIEF_FIELDS.map((field) => `#{${field}}`).join(' ');
    const other = OTHER_FIELDS.map((field) => `${this.mark}#{${field}}`).join('');
    const rest =
      quietSinceS === null ? other : `#{?#{e|>=:#{window_activity},${quietSinceS}},${other},}`;
    const end = ['display-message', '-p', `${PROBE}${this.endMark}`];
    return ['list-panes', '-a', '-F', `${brief}${rest}${this.lineMark}`, ';', ...end];
  }

  captureCommands(id: string): string[][] {
    const place = `${this.mark}#{pane_id},#{cursor_y},#{cursor_x}${this.mark}`;
    return [
      ['capture-pane', '-p', '-t', id],
      ['display-message', '-p', '-t', id, place],
    ];
  }

  /** The listing and what follows it. Undefined if it is not all there. */
  cut(output: string): [listing: string, rest: string] | undefined {
    const end = `${this.endMark}\n`;
    const at = output.indexOf(end);
    if (at < 0) return undefined;
    const listing = output.slice(0, at);
    const isEscaped = listing.endsWith(`\\${PROBE}`);
    return [isEscaped ? unescapePrinted(listing) : listing, output.slice(at + end.length)];
  }

  /**
   * A row that has not changed is the same object as last time. Undefined if one that has changed
   * was listed in brief.
   */
  rowsOf(listing: string): Row[] | undefined {
    const lines = new Map<string, { line: string; row: Row }>();
    for (const line of listing.split(`${this.lineMark}\n`).slice(0, -1)) {
      const [brief = '', ...other] = line.split(this.mark);
      const old = this.lines.get(brief);
      if (old && (other.length === 0 || line === old.line)) lines.set(brief, old);
      else if (other.length === 0) return undefined;
      else lines.set(brief, { line, row: rowOf([...brief.split(' '), ...other]) });
    }
    this.lines = lines;
    return Array.from(lines.values(), ({ row }) => row);
  }

  capturesOf(output: string): Map<string, Capture> {
    const captures = new Map<string, Capture>();
    for (const block of output.split(`${this.mark}\n`)) {
      const [screen = '', place] = block.split(this.mark);
      const [id, row, column] = place?.split(',') ?? [];
      if (!id) continue;
      const cursor = { cursorRow: Number(row), cursorColumn: Number(column) };
      captures.set(id, { screen: screen.replace(/\n$/, ''), ...cursor });
    }
    return captures;
  }
}
