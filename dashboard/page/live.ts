import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { call, SignedOut } from './api.ts';

const RETRY_MS = 1000;
/** The server writes every second or so. */
const SILENCE_MS = 20_000;

export interface Live {
  readonly link: 'connecting' | 'live' | 'offline' | 'signed-out';
  /** Rises whenever something may have changed. */
  readonly tick: number;
}

export const Tick: ReturnType<typeof createContext<number>> = createContext(0);

async function read(stop: AbortController, onTick: () => void): Promise<void> {
  const { body } = await call('/api/live', { signal: stop.signal });
  const reader = body?.getReader();
  while (reader) {
    const timer = setTimeout(() => stop.abort(), SILENCE_MS);
    if ((await reader.read().finally(() => clearTimeout(timer))).done) return;
    onTick();
  }
}

async function follow(show: (live: Live) => void): Promise<never> {
  let tick = 0;
  let stop = new AbortController();
  // A browser gives one address six connections, so a hidden tab gives its own up.
  document.addEventListener('visibilitychange', () => document.hidden && stop.abort());
  for (;;) {
    if (!document.hidden) {
      stop = new AbortController();
      const failure = await read(stop, () => show({ link: 'live', tick: ++tick })).catch(
        (error: unknown) => error,
      );
      const lost = document.hidden ? 'connecting' : 'offline';
      show({ link: failure instanceof SignedOut ? 'signed-out' : lost, tick });
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** For the root of the page, which is never unmounted. */
export function useLive(): Live {
  const [live, setLive] = useState<Live>({ link: 'connecting', tick: 0 });
  useEffect(() => void follow(setLive), []);
  return live;
}

export interface Loaded<Value> {
  readonly value?: Value;
  readonly failure?: string;
}

/** What `path` answers, asked again whenever `version` changes: by default at each tick. One request is on its way at a time. */
export function useLoaded<Value>(path: string, version?: unknown): Loaded<Value> {
  const tick = useContext(Tick);
  const [loaded, setLoaded] = useState<Loaded<Value>>({});
  const work = useRef<{ next?: string; isBusy: boolean }>({ isBusy: false }).current;
  const load = async (): Promise<void> => {
    work.isBusy = true;
    for (let next = work.next; next !== undefined; next = work.next) {
      work.next = undefined;
      try {
        setLoaded({ value: await (await call(next)).json() });
      } catch (error) {
        setLoaded(({ value }) => ({ value, failure: (error as Error).message }));
      }
    }
    work.isBusy = false;
  };
  useEffect(() => {
    work.next = path;
    if (!work.isBusy) void load();
  }, [path, version === undefined || loaded.failure ? tick : version]);
  return loaded;
}
