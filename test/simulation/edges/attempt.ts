// Stands in for one run of a headless command.
import type { AttemptParts } from '../../../agents-bridge/headless/attempt.ts';
import { world } from '../world.ts';
import { setTimeout as sleep } from './system.ts';

const failed = (error: string, more = {}) => ({ ok: false, reported: true, error, ...more });
const DONE = { result: { ok: true, text: 'PASS' } };
const ENDINGS = [
  ...Array(10).fill(DONE),
  { result: failed('It cannot be done.') },
  { result: failed('Overloaded', { transient: true }) },
  { result: failed('Overloaded', { transient: true }) },
  { exit: { code: null, signal: 'SIGKILL' } },
  { hasWorked: false },
  { stall: { phase: 'stalled', message: 'It stalled.', partialContent: '' } },
];
const LIMITED = { result: failed('You have hit your usage limit.') };

export class Attempt {
  readonly #parts: AttemptParts;
  #isStopped = false;

  constructor(parts: AttemptParts) {
    this.#parts = parts;
  }

  async run() {
    const { job, beats, onConversation } = this.#parts;
    const { random } = world;
    world.tell('typed', { task: job.jobId, jobId: job.jobId, attempt: job.attempt });
    onConversation?.('talk');
    if (random.chance(0.9)) world.repository.edit(job.jobId);
    for (let left = random.between(1, 4); left > 0 && !this.#isStopped; left--) {
      await sleep(random.between(1, 500));
      beats.progress('More. ');
    }
    // A limit ends by the wall clock, so one that is set back would rightly hold the job for hours.
    const isLimited = !world.hasClockJumps && random.chance(0.1);
    const ending = isLimited ? LIMITED : random.pick(ENDINGS);
    return { exit: { code: 0, signal: null }, work: {}, hasWorked: true, ...ending };
  }

  stop(): void {
    this.#isStopped = true;
  }
}
