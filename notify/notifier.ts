import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Mesh } from '../client/mesh.ts';
import { collect } from '../client/team/team.ts';
import { messageOf } from '../protocol/errors.ts';
import { isNews, noticeFrom } from '../views/notice.ts';
import type { Destination, Unsent } from './destination.ts';
import type { ProgressFiles } from './progress.ts';

const POLL_MS = 1000;
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 300_000;
const LONGEST_ASKED_PAUSE_MS = 3_600_000;

export interface NotifierParts {
  readonly mesh: Mesh;
  readonly files: ProgressFiles;
  /** How long the first alert waits for others to join it. */
  readonly delayMs: number;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

/** Keeps one destination told. It only reads the mesh, so it can hold up no job. */
export class Notifier {
  readonly #destination: Destination;
  readonly #parts: NotifierParts;
  #seq: number;

  constructor(destination: Destination, parts: NotifierParts) {
    this.#destination = destination;
    this.#parts = parts;
    // A `seq` is about the time in microseconds, and a new destination is not told of the past.
    this.#seq = parts.files.read(destination.id)?.seq ?? Date.now() * 1000;
  }

  /** Ends when the signal aborts, or the service refuses the address. */
  async run(): Promise<void> {
    const { log, signal } = this.#parts;
    const service = this.#destination.name;
    await this.#save();
    for (let pauseMs = FIRST_PAUSE_MS; !signal.aborted; ) {
      const unsent = await this.#tell().catch((error: unknown) => ({
        why: messageOf(error),
        isRefused: false,
        pauseMs: 0,
      }));
      if (signal.aborted) return;
      if (unsent) await this.#save(unsent.why);
      if (unsent?.isRefused)
        return log.error(
          { service, cause: unsent.why },
          'the service refuses its address; correct --notify and start again',
        );
      if (unsent)
        log.warn({ service, cause: unsent.why }, 'a notification was not sent; trying again');
      const waitMs = unsent
        ? Math.max(pauseMs, Math.min(unsent.pauseMs, LONGEST_ASKED_PAUSE_MS))
        : POLL_MS;
      pauseMs = unsent ? Math.min(2 * pauseMs, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
      await sleep(waitMs, undefined, { signal }).catch(() => undefined);
    }
  }

  /** The message is made anew for each try, so it is true when it arrives. */
  async #tell(): Promise<Unsent | undefined> {
    const { mesh, delayMs, signal } = this.#parts;
    const alerts = await collect(mesh.alerts({ after: this.#seq, signal }));
    const last = alerts.at(-1);
    const first = alerts.find(isNews);
    if (!last || (first && Date.now() < Date.parse(first.at) + delayMs)) return undefined;
    const notice = first && (await noticeFrom(mesh, alerts));
    const unsent = notice && (await this.#destination.send(notice, signal));
    if (unsent) return unsent;
    this.#seq = last.seq;
    await this.#save();
    return undefined;
  }

  async #save(problem?: string): Promise<void> {
    const { id, name: service } = this.#destination;
    const { files, log } = this.#parts;
    try {
      await files.write(id, { service, seq: this.#seq, problem });
    } catch (error) {
      log.warn({ cause: messageOf(error) }, 'a notification may be sent again after a restart');
    }
  }
}
