import { readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { encode, MAX_MESSAGE_BYTES } from '../../protocol/basics.ts';
import { orUndefined } from '../../protocol/errors.ts';
import { checkReport } from '../../protocol/journal.ts';
import type { Topics } from '../../protocol/topics.ts';
import { jobOfSpoolFile, readPlainFile, spoolFolder } from './spool.ts';

interface Sender {
  readonly topics: Topics;
  publish(topic: string, payload: string | Buffer): Promise<void>;
}

/** It grows when the wall clock jumps forward, or the host sleeps. */
function clockLeadMs(): number {
  return Date.now() - performance.now();
}

/** P2: sends on the reports that reached only the disk, for the jobs that it is told of. */
export class Collector {
  readonly #sender: Sender;
  /** By workdir, then by job: how many want it collected. One listing serves a whole workdir. */
  readonly #wanted = new Map<string, Map<string, number>>();
  /** Files that were sent and could not be removed. */
  readonly #spent = new Set<string>();
  /** As it was when the last complete pass began. Every file still to send may be from since then. */
  #leadMs = clockLeadMs();
  #last: Promise<unknown> = Promise.resolve();

  constructor(sender: Sender) {
    this.#sender = sender;
  }

  /** Gives the function that undoes it. */
  watch(workdir: string, jobId: string): () => void {
    const jobs = this.#wanted.get(workdir) ?? new Map<string, number>();
    this.#wanted.set(workdir, jobs.set(jobId, (jobs.get(jobId) ?? 0) + 1));
    return () => {
      const count = (jobs.get(jobId) ?? 1) - 1;
      if (count > 0) jobs.set(jobId, count);
      else jobs.delete(jobId);
      if (jobs.size === 0) this.#wanted.delete(workdir);
    };
  }

  get isIdle(): boolean {
    return this.#wanted.size === 0;
  }

  /** Resolves, with the ids of their jobs, once all that lay there at the call is acknowledged. */
  collect(): Promise<Set<string>> {
    const pass = this.#last.then(() => this.#pass());
    this.#last = pass.catch(() => undefined);
    return pass;
  }

  async #pass(): Promise<Set<string>> {
    const found = new Set<string>();
    const leadMs = clockLeadMs();
    for (const [workdir, jobs] of this.#wanted) {
      const folder = orUndefined(() => spoolFolder(workdir, 'spool'));
      if (!folder) continue;
      // J9: time that the clock skipped must not make a sign of life look old.
      const listedAtMs = Math.min(Date.now(), performance.now() + this.#leadMs);
      const entries = orUndefined(() => readdirSync(folder, { withFileTypes: true })) ?? [];
      for (const name of entries.flatMap((entry) => (entry.isFile() ? entry.name : [])).sort()) {
        const jobId = jobOfSpoolFile(name);
        if (jobId && jobs.has(jobId) && (await this.#send(join(folder, name), jobId, listedAtMs)))
          found.add(jobId);
      }
    }
    this.#leadMs = leadMs;
    return found;
  }

  async #send(path: string, jobId: string, listedAtMs: number): Promise<boolean> {
    const file = this.#spent.has(path) ? undefined : readPlainFile(path);
    if (!file) return false;
    // J6: a slow pass must not make the newest report look old, while newer ones lie unlisted.
    const ageMs = Math.max(0, Math.round(listedAtMs - file.mtimeMs));
    const checked = checkReport(file.bytes, jobId);
    const topic = this.#sender.topics.of('events', jobId);
    // A bad file is sent as it is, so that the mesh says why it is rejected, and is then kept.
    const payload =
      'value' in checked ? encode({ ...checked.value, spool_age_ms: ageMs }) : file.bytes;
    await this.#sender.publish(topic, payload);
    try {
      if ('value' in checked && Buffer.byteLength(payload) <= MAX_MESSAGE_BYTES)
        rmSync(path, { force: true });
      else renameSync(path, `${path}.rejected`);
    } catch {
      this.#spent.add(path);
    }
    return true;
  }
}
