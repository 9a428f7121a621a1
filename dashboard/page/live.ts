import { createParser } from 'eventsource-parser';
import { useEffect, useState } from 'preact/hooks';
import type { AgentInfo } from '../../protocol/team.ts';
import type { JobRow, Update } from '../payloads.ts';
import { call, SignedOut } from './api.ts';

const RETRY_MS = 1000;
/** The server writes at least every 15 s. */
const SILENCE_MS = 40_000;

export interface Live {
  readonly link: 'connecting' | 'live' | 'offline' | 'signed-out';
  /** Newest first. Undefined until the first update. */
  readonly jobs?: readonly JobRow[];
  readonly agents: readonly AgentInfo[];
}

async function read(stop: AbortController, onUpdate: (update: Update) => void): Promise<void> {
  const { body } = await call('/api/live', { signal: stop.signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  const parser = createParser({ onEvent: ({ data }) => onUpdate(JSON.parse(data)) });
  while (reader) {
    const timer = setTimeout(() => stop.abort(), SILENCE_MS);
    const { value } = await reader.read().finally(() => clearTimeout(timer));
    if (value === undefined) return;
    parser.feed(value);
  }
}

async function follow(change: (part: Partial<Live>) => void): Promise<never> {
  const rows = new Map<string, JobRow>();
  const take = ({ all, jobs, agents }: Update): void => {
    if (all) rows.clear();
    for (const row of jobs) rows.set(row.job_id, row);
    const moved = (all || jobs.length > 0) && { jobs: [...rows.values()].sort(newestFirst) };
    change({ link: 'live', ...moved, ...(agents && { agents }) });
  };
  let stop = new AbortController();
  // A browser gives one address six connections, so a hidden tab gives its own up.
  document.addEventListener('visibilitychange', () => document.hidden && stop.abort());
  for (;;) {
    if (!document.hidden) {
      stop = new AbortController();
      const failure = await read(stop, take).catch((error: unknown) => error);
      const lost = document.hidden ? 'connecting' : 'offline';
      change({ link: failure instanceof SignedOut ? 'signed-out' : lost });
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function newestFirst(a: JobRow, b: JobRow): number {
  if (a.created_at === b.created_at) return a.job_id < b.job_id ? 1 : -1;
  return a.created_at < b.created_at ? 1 : -1;
}

/** For the root of the page, which is never unmounted. */
export function useLive(): Live {
  const [live, setLive] = useState<Live>({ link: 'connecting', agents: [] });
  useEffect(() => void follow((part) => setLive((last) => ({ ...last, ...part }))), []);
  return live;
}
