import { styleText } from 'node:util';
import wrapAnsi from 'wrap-ansi';
import { formatDuration } from '../protocol/durations.ts';
import type { JobState } from '../protocol/state.ts';
import { isOpen } from '../protocol/statuses.ts';
import { oneLine } from './safe-text.ts';

export type Tone = 'bold' | 'dim' | 'green' | 'yellow' | 'red' | 'cyan';

const WIDEST = 100;

export function isScreen(): boolean {
  return process.stdout.isTTY === true && process.env.TERM !== 'dumb';
}

export function paint(tone: Tone, text: string): string {
  return isScreen() && !process.env.NO_COLOR ? styleText(tone, text) : text;
}

export function toneOf({ status, stalled }: JobState): Tone {
  if (status === 'completed') return 'green';
  if (status === 'error') return 'red';
  if (status === 'cancelled') return 'dim';
  return isOpen(status) && status !== 'blocked' && !stalled ? 'cyan' : 'yellow';
}

/** Wrapped on a terminal. In a pipe it stays one line, for grep. */
export function paragraph(text: string, indent: number = 0): string {
  const width = Math.max(20, Math.min(process.stdout.columns || WIDEST, WIDEST) - indent);
  const plain = oneLine(text, 2000);
  return (isScreen() ? wrapAnsi(plain, width) : plain).replace(/^/gm, ' '.repeat(indent));
}

/** Local time, with the day unless that is today. */
export function clock(at: string, nowMs: number): string {
  const date = new Date(at);
  const today = date.toDateString() === new Date(nowMs).toDateString();
  const day = today ? '' : ` on ${date.toDateString().slice(0, 10).replace(' 0', ' ')}`;
  return `${date.toTimeString().slice(0, 5)}${day}`;
}

/** To the second, and from ten minutes on to the minute. */
export function span(ms: number): string {
  const stepMs = ms < 600_000 ? 1000 : 60_000;
  return formatDuration(Math.max(1000, Math.round(ms / stepMs) * stepMs));
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Someone else's words, marked as theirs. */
export function quoted(text: string): string {
  return `"${oneLine(text, 300)}"`;
}

export function sentences(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join(' ');
}
