import { createHash } from 'node:crypto';
import type { ObservationOf } from '../../protocol/bridge.ts';
import { PLACEHOLDER, textRows } from './generic.ts';
import { countLines, type PaneWatch } from './pane-watch.ts';
import type { Found } from './panes.ts';
import type { Reader } from './reading.ts';

const REPEAT_MS = 1000;
const MAX_PRESSES = 6;
/** Enough of a text's end to know it by. */
const TAIL_LENGTH = 16;

function squeeze(text: string): string {
  return text.replace(/[\s\p{Cf}]/gu, '');
}

export function baselineOf(watch: PaneWatch): string[] {
  return [...countLines(watch.reading.content)].flatMap(([line, count]) => {
    const digest = createHash('sha256').update(line).digest('base64url').slice(0, 12);
    return Array.from({ length: count }, (_, at) => `${digest}.${at}`);
  });
}

/** D4: whether Enter waits until our text is seen in the input, however long that takes. */
export function mustSeePaste({ seesComposer, needsPasteShown = false }: Reader): boolean {
  return needsPasteShown || !seesComposer;
}

/** A text that has been pasted, until it is seen to have left the composer (D4, D5). */
export class Submission {
  sawWorking = false;
  private readonly text: string;
  /** The composer, and how often the screen showed such a text, before the paste. */
  private before: { composer: string | null; copies: number } | undefined;
  private presses = 0;
  private pressedAtMs = -Infinity;

  /** A later start knows only how the text ends, and that is enough. */
  constructor(
    text: string,
    /** The screen from before the agent could have answered. Without it no move confirms. */
    public baseline: readonly string[] | undefined,
  ) {
    this.text = squeeze(text);
  }

  sitsInComposer({ reading }: PaneWatch): boolean {
    const shown = squeeze(reading.composer ?? '');
    if (reading.pastePlaceholder) return true;
    if (shown === '') return false;
    const partOfIt = shown.length >= TAIL_LENGTH && this.text.includes(shown);
    return partOfIt || this.text.endsWith(shown.slice(-TAIL_LENGTH));
  }

  notePaste(before: PaneWatch): void {
    this.before = { composer: before.reading.composer, copies: this.copiesOn(before) };
  }

  /** The paste has come up in the input. Some programs keep their cursor elsewhere. */
  isShown(watch: PaneWatch): boolean {
    const before = this.presses === 0 ? this.before : undefined;
    if (before && !watch.reader.seesComposer && this.copiesOn(watch) > before.copies) return true;
    return this.sitsInComposer(watch) && watch.reading.composer !== before?.composer;
  }

  private copiesOn({ pane }: PaneWatch): number {
    const text = textRows(pane.screen.split('\n')).join('');
    const ends = squeeze(text).split(this.text.slice(-TAIL_LENGTH));
    return ends.length + text.split(PLACEHOLDER).length;
  }

  /** Presses the submit key, unless it would land on something other than our text. */
  async submit({ watch, multiplexer }: Found): Promise<void> {
    const { activity, pane, reader } = watch;
    const needsSight = mustSeePaste(reader) || activity === 'unknown';
    if (!watch.takesEnter || (needsSight && !this.isShown(watch))) return;
    // An unknown program shows no composer, so the pasted text is part of its content.
    if (!reader.seesComposer) this.baseline = baselineOf(watch);
    this.markSubmitted();
    await multiplexer.press(pane, 'enter');
  }

  markSubmitted(): void {
    this.presses++;
    this.pressedAtMs = performance.now();
  }

  /** Only the submit key is ever repeated, and only while the text visibly waits for it. */
  needsKey(watch: PaneWatch): boolean {
    const due = performance.now() - this.pressedAtMs >= REPEAT_MS;
    return due && this.presses < MAX_PRESSES && this.isShown(watch);
  }

  /** The agent was ready when the text was pasted, so any busy marker is a new one. */
  confirmation(watch: PaneWatch): ObservationOf<'confirmed'>['by'] | undefined {
    const { pane, reading, reader } = watch;
    if (pane.foreground !== 'program' || this.sitsInComposer(watch)) return undefined;
    if (this.sawWorking || pane.hint?.status === 'working') return 'working';
    if (reading.state === 'busy') return 'busy_marker';
    const emptied = !reader.seesComposer || reading.composer === '';
    const before = new Set(this.baseline);
    const moved = this.baseline && baselineOf(watch).some((line) => !before.has(line));
    return emptied && moved ? 'screen_moved' : undefined;
  }
}
