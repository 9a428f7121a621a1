import { render, type VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { Agents } from './agents.tsx';
import { signIn } from './api.ts';
import { JobList } from './job-list.tsx';
import { JobPage } from './job-page.tsx';
import { onKey } from './keys.ts';
import { useLive } from './live.ts';
import { Needs, needsOf } from './needs.tsx';

const TICK_MS = 5000;
const LINK_WORDS = {
  connecting: ['', 'Connecting'],
  live: ['completed', 'Live'],
  offline: ['error', 'Mesh offline: this may be out of date'],
  'signed-out': ['', 'Signed out'],
};
let linkFailure = '';

function placeOf(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1));
}

/** Trades the link of `jobwire open` for a session, and takes it out of the address bar. */
async function takeLink(): Promise<void> {
  const place = placeOf();
  const link = place.get('link');
  if (!link) return;
  place.delete('link');
  history.replaceState(null, '', `/#${place}`);
  linkFailure = await signIn(link).then(
    () => '',
    (error: Error) => error.message,
  );
}

function Dashboard(): VNode {
  const { link, jobs, agents } = useLive();
  const [, redraw] = useState({});
  const jobId = placeOf().get('job');
  const needs = useMemo(() => needsOf(jobs ?? [], agents), [jobs, agents]);
  useEffect(() => {
    setInterval(() => redraw({}), TICK_MS);
    addEventListener('hashchange', () => void takeLink().then(() => redraw({})));
    addEventListener('keydown', onKey);
  }, []);
  useEffect(() => {
    document.title = needs.length > 0 ? `(${needs.length}) jobwire` : 'jobwire';
  }, [needs.length]);
  useEffect(() => {
    if (!jobId) return undefined;
    scrollTo(0, 0);
    return () =>
      document.querySelector<HTMLElement>(`.jobs a[href="#job=${CSS.escape(jobId)}"]`)?.focus();
  }, [jobId]);
  const [tone, words] = LINK_WORDS[link];
  const revision = jobs?.find((job) => job.job_id === jobId)?.revision;
  return (
    <>
      <header>
        <a href="/#" class="brand">
          <img src="/icon.svg" alt="" /> jobwire
        </a>
        {jobId && <a href="/#">← All jobs{needs.length > 0 && ` (${needs.length} need you)`}</a>}
        <span role="status" class={`badge ${tone}`}>
          {words}
        </span>
      </header>
      {link === 'signed-out' ? (
        <main class="empty">
          <p>{linkFailure}</p>
          To sign in, run <code>jobwire open</code> in a terminal.
        </main>
      ) : (
        <main>
          {jobId && <JobPage key={jobId} jobId={jobId} revision={revision} />}
          {jobs && (
            // Hidden and not removed, so that the search and the filters are there on return.
            <div hidden={!!jobId}>
              <Needs needs={needs} />
              <Agents agents={agents} jobs={jobs} />
              <JobList jobs={jobs} />
            </div>
          )}
          {!jobs && !jobId && <p class="empty">Loading…</p>}
        </main>
      )}
    </>
  );
}

await takeLink();
render(<Dashboard />, document.body);
