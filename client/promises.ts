type Undo = () => unknown;

/** A promise whose `start` names, with `later`, what to undo once it has settled. */
export async function withCleanUp<Result>(
  start: (
    resolve: (result: Result) => void,
    reject: (reason: unknown) => void,
    later: (undo: Undo) => void,
  ) => void,
): Promise<Result> {
  const steps: Undo[] = [];
  try {
    return await new Promise((resolve, reject) =>
      start(resolve, reject, (undo) => steps.push(undo)),
    );
  } finally {
    for (const undo of steps) undo();
  }
}

/** Calls `listener` when the signal aborts, and throws if it has. Gives the undo. */
export function onAbort(
  signal: AbortSignal | undefined,
  listener: (reason: unknown) => void,
): Undo {
  signal?.throwIfAborted();
  const tell = (): void => listener(signal?.reason);
  signal?.addEventListener('abort', tell);
  return () => signal?.removeEventListener('abort', tell);
}

/** Gives the undo. */
export function afterMs(ms: number, listener: () => void): Undo {
  const timer = setTimeout(listener, ms);
  return () => clearTimeout(timer);
}
