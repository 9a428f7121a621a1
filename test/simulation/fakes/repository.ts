import { createHash } from 'node:crypto';
import { world } from '../world.ts';

export interface Landing {
  readonly commit: string;
  readonly parent: string;
  readonly jobId: string;
  /** The job's own commit that this one was made from. */
  readonly work: string;
}

export function commitOf(...parts: unknown[]): string {
  return createHash('sha1').update(parts.join(' ')).digest('hex');
}

/** A repository with one branch. Of a job's files it knows only how often they were edited. */
export class Repository {
  tip = commitOf('first');
  readonly landings = new Map<string, Landing>();
  readonly edits = new Map<string, number>();
  readonly #traits = new Map<string, boolean>();

  edit(jobId: string): void {
    this.edits.set(jobId, (this.edits.get(jobId) ?? 0) + 1);
  }

  /** Drawn once for each subject, since a commit is the same whenever it is asked. */
  has(trait: string, subject: string, share: number): boolean {
    const key = `${trait} ${subject}`;
    if (!this.#traits.has(key)) this.#traits.set(key, world.random.chance(share));
    return this.#traits.get(key) as boolean;
  }

  /** The latest first. */
  between(from: string | undefined, to: string): Landing[] {
    const landing = to === from ? undefined : this.landings.get(to);
    return landing ? [landing, ...this.between(from, landing.parent)] : [];
  }

  move(from: string, to: string): void {
    if (this.tip !== from) throw new Error('The branch has moved');
    this.tip = to;
    for (const landing of this.between(from, to)) world.tell('landed', landing);
  }
}
