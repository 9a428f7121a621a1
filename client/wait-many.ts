import { setMaxListeners } from 'node:events';
import type { JobState } from '../protocol/state.ts';
import { isOpen } from '../protocol/statuses.ts';
import type { Mesh } from './mesh.ts';
import type { WaitOptions } from './waiting.ts';

/** A job that waited for another is seen to move a moment after that one. */
const SETTLE_MS = 500;

export interface ManyOptions extends WaitOptions {
  /** Called once for each job, as its wait ends. With `true` the whole wait ends there. */
  readonly onEnd?: (state: JobState) => boolean | undefined;
}

/** N4: its group starts nothing more, and all that had begun has ended. */
function hasHalted(states: readonly (JobState | undefined)[]): boolean {
  const isStill = (state: JobState | undefined): boolean =>
    !!state && (!isOpen(state.status) || state.reason === 'halted' || state.reason === 'after');
  return states.some((state) => state?.reason === 'halted') && states.every(isStill);
}

/** Waits for jobs, and gives how they stand then. `nextIds` is asked again after they have ended, until it names no new one. */
export async function waitForMany(
  mesh: Pick<Mesh, 'wait'>,
  nextIds: () => Promise<readonly string[]>,
  options: ManyOptions,
): Promise<JobState[]> {
  const { final, until, onState, onEnd } = options;
  const states = new Map<string, JobState | undefined>();
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, ...(options.signal ? [options.signal] : [])]);
  setMaxListeners(0, signal);
  let wasHalted = false;
  const timer = setInterval(() => {
    const isHalted = hasHalted([...states.values()]);
    if (isHalted && wasHalted) over.abort();
    wasHalted = isHalted;
  }, SETTLE_MS);
  const waitFor = async (id: string): Promise<void> => {
    states.set(id, undefined);
    const see = (state: JobState): void => {
      states.set(id, state);
      onState?.(state);
    };
    const state = await mesh.wait(id, { final, until, signal, onState: see });
    if (!signal.aborted && onEnd?.(state)) over.abort();
  };
  try {
    while (!over.signal.aborted) {
      const ids = [...new Set(await nextIds())].filter((id) => !states.has(id));
      if (ids.length === 0) break;
      await Promise.all(ids.map(waitFor));
    }
  } catch (error) {
    if (!over.signal.aborted) throw error;
  } finally {
    clearInterval(timer);
    over.abort();
  }
  return [...states.values()].flatMap((state) => state ?? []);
}
