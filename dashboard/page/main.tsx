import { render, type VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Overview } from '../payloads.ts';
import { Agents } from './agents.tsx';
import { signIn } from './api.ts';
import { GroupPage } from './group-page.tsx';
import { JobList } from './job-list.tsx';
import { JobPage } from './job-page.tsx';
import { onKey } from './keys.ts';
import { Tick, useLive, useLoaded } from './live.ts';
import { Message } from './message.tsx';
import { Needs } from './needs.tsx';
import { isList, listLink, placeOf, usePlace, useScrollMemory } from './place.ts';

const LINK_WORDS = {
  connecting: ['', 'Connecting'],
  live: ['completed', 'Live'],
  offline: ['error', 'Mesh offline'],
  'signed-out': ['', 'Signed out'],
};
let linkFailure = '';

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

function ListPage({ overview, place }: { overview: Overview; place: URLSearchParams }): VNode {
  useScrollMemory('list');
  return (
    <>
      <h1 class="unseen">Overview</h1>
      <Needs jobs={overview.needs} count={overview.need_count} />
      <Agents agents={overview.agents} />
      <JobList overview={overview} place={place} />
    </>
  );
}

function Pages({ place }: { place: URLSearchParams }): VNode {
  const { value: overview, failure } = useLoaded<Overview>(`/api/overview?${listLink().slice(1)}`);
  const count = overview?.need_count;
  useEffect(() => {
    document.title = count ? `(${count}) jobwire` : 'jobwire';
  }, [count]);
  const [jobId, group] = [place.get('job'), place.get('night')];
  if (jobId !== null) return <JobPage key={jobId} jobId={jobId} />;
  if (group !== null) return <GroupPage key={group} group={group} />;
  return overview ? (
    <ListPage overview={overview} place={place} />
  ) : (
    <p class="empty">{failure ?? 'Loading…'}</p>
  );
}

function Dashboard(): VNode {
  const { link, tick } = useLive();
  const place = usePlace(takeLink);
  const [tone, words] = LINK_WORDS[link];
  return (
    <Tick.Provider value={tick}>
      <header>
        <a href="/#" class="brand">
          <img src="/icon.svg" alt="" /> jobwire
        </a>
        {!isList(place) && <a href={listLink()}>← All jobs</a>}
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
          <Pages place={place} />
          <Message />
        </main>
      )}
    </Tick.Provider>
  );
}

history.scrollRestoration = 'manual';
addEventListener('keydown', onKey);
await takeLink();
render(<Dashboard />, document.body);
