import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { jobFileName, readJobFile, writeJobFile } from '../../client/spool/job-files.ts';
import { spoolFolder } from '../../client/spool/spool.ts';
import { countOf, parseFields, textOf } from '../headless/decoders/fields.ts';
import { isRefusedSince } from './transcript.ts';

export interface Stop {
  readonly atMs: number;
  readonly attempt: number;
  readonly transcript: string;
  readonly result: string;
}

export const TURN_ENDED = {
  event: 'progress',
  hook: 'turn_ended',
  detail: 'The turn ended.',
} as const;

/**
 * J11: an agent's stop that may not stand. Its hooks run side by side, so ours cannot know whether
 * another will refuse it. The stop waits among the job's files, which the hook and the bridge share.
 */
export class PendingStop {
  constructor(
    private readonly workdir: string,
    private readonly jobId: string,
  ) {}

  /** Whether a bridge watches the job's pane, and will pass the stop on. */
  get isWatched(): boolean {
    return existsSync(this.pathOf('watched'));
  }

  set isWatched(watched: boolean) {
    if (!watched) this.remove('watched');
    else if (!this.isWatched) this.put('watched', '');
  }

  write(stop: Stop): void {
    this.put('stop', JSON.stringify(stop));
  }

  read(): Stop | undefined {
    const fields = parseFields(readJobFile(this.workdir, jobFileName(this.jobId, 'stop')) ?? '');
    if (!fields) return undefined;
    const [atMs, attempt] = [countOf(fields.atMs), countOf(fields.attempt)];
    return { atMs, attempt, transcript: textOf(fields.transcript), result: textOf(fields.result) };
  }

  /** The stop, unless the transcript shows that it was refused. */
  standing(): Stop | undefined {
    const stop = this.read();
    return stop && !isRefusedSince(stop.transcript, stop.atMs) ? stop : undefined;
  }

  drop(): void {
    this.remove('stop');
  }

  private pathOf(what: string): string {
    return join(this.workdir, '.jobwire', 'jobs', jobFileName(this.jobId, what));
  }

  private put(what: string, text: string): void {
    writeJobFile(this.workdir, jobFileName(this.jobId, what), text);
  }

  private remove(what: string): void {
    if (spoolFolder(this.workdir, 'jobs')) rmSync(this.pathOf(what), { force: true });
  }
}
