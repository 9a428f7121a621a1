import type { JobState } from '../../../protocol/state.ts';
import { attemptText, gistOf, statusText } from '../../../views/job-text.ts';
import { span } from '../../../views/layout.ts';
import { oneLine } from '../../../views/safe-text.ts';
import { tell } from '../../terminal/printing.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;

/** The moments on the way to a start are left out, and an outcome is printed by itself. */
function narrationOf(state: JobState): string | undefined {
  if (state.status === 'pending' || state.final) return undefined;
  return [`${state.job_id} ${statusText(state)}`, attemptText(state)].filter(Boolean).join(', ');
}

/** One line on stderr that says how the awaited jobs stand. It shows only on a terminal. In a pipe, one that `narrates` writes a plain line at each change. */
export class StatusLine {
  private readonly states = new Map<string, JobState>();
  private readonly startedAtMs = Date.now();
  private readonly timer: NodeJS.Timeout | undefined;
  private frame = 0;

  constructor(private readonly narrates: boolean = false) {
    const live = process.stderr.isTTY && process.env.TERM !== 'dumb';
    this.timer = live ? setInterval(() => this.draw(), FRAME_MS) : undefined;
  }

  show(state: JobState): void {
    const before = this.states.get(state.job_id);
    const words = narrationOf(state);
    if (this.narrates && !this.timer && before && words && words !== narrationOf(before))
      tell(words);
    this.states.set(state.job_id, state);
  }

  /** Clears the line too, so that the job's result can be printed. */
  remove(jobId: string): void {
    this.states.delete(jobId);
    this.write('');
  }

  stop(): void {
    this.write('');
    clearInterval(this.timer);
  }

  private draw(): void {
    const states = [...this.states.values()];
    const counts = new Map<string, number>();
    for (const { status, reason } of states) {
      const word = (status === 'running' && reason) || status;
      counts.set(word, (counts.get(word) ?? 0) + 1);
    }
    const [only] = states;
    const text =
      only && states.length === 1
        ? `${only.job_id} ${statusText(only)} ${gistOf(only)}`
        : [...counts].map(([status, count]) => `${count} ${status}`).join(', ');
    const head = `${SPINNER[this.frame++ % SPINNER.length]} ${span(Date.now() - this.startedAtMs)}`;
    const line = oneLine(`${head} ${text}`, (process.stderr.columns || 80) - 1);
    // Wrapping is off meanwhile, since wide characters take two columns.
    this.write(`\x1b[?7l${line}\x1b[?7h`);
  }

  private write(text: string): void {
    if (this.timer) process.stderr.write(`\r\x1b[2K${text}`);
  }
}
