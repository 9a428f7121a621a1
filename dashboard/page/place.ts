import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';

// The address holds all that a person has chosen, so Back and a reload keep it.

const LAST_LIST = 'jobwire-list';
const SCROLLED = 'jobwire-scrolled';

export function placeOf(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1));
}

export function linkTo(kind: 'job' | 'night', name: string): string {
  return `#${new URLSearchParams({ [kind]: name })}`;
}

export function isList(place: URLSearchParams = placeOf()): boolean {
  return !place.has('job') && !place.has('night');
}

/** The list as it was last seen. */
export function listLink(): string {
  return `#${sessionStorage.getItem(LAST_LIST) ?? ''}`;
}

/** Changes the list's search or filter. That adds no step to the browser's history. */
export function choose(parts: Record<string, string>): void {
  const place = placeOf();
  for (const [name, value] of Object.entries(parts)) {
    if (value) place.set(name, value);
    else place.delete(name);
  }
  history.replaceState(null, '', `#${place}`);
  dispatchEvent(new Event('choose'));
}

export function usePlace(onLink: () => Promise<void>): URLSearchParams {
  const [, redraw] = useState({});
  useEffect(() => {
    addEventListener('hashchange', () => void onLink().then(() => redraw({})));
    addEventListener('choose', () => redraw({}));
  }, []);
  const place = placeOf();
  if (isList(place)) sessionStorage.setItem(LAST_LIST, `${place}`);
  return place;
}

/** For a page, once it has its content: goes back to where it was scrolled to, and to the link that it was left by. */
export function useScrollMemory(page: string): void {
  const hash = useRef('');
  hash.current = location.hash;
  useLayoutEffect(() => {
    const key = `${SCROLLED} ${page}`;
    const [top = 0, link = ''] = JSON.parse(sessionStorage.getItem(key) ?? '[]');
    scrollTo(0, top);
    document
      .querySelector<HTMLElement>(`main a[href="${CSS.escape(link)}"]`)
      ?.focus({ preventScroll: true });
    const note = (): void => {
      // By then another page may be drawn, which is shorter.
      if (location.hash === hash.current)
        sessionStorage.setItem(
          key,
          JSON.stringify([scrollY, document.activeElement?.getAttribute('href') ?? '']),
        );
    };
    const stop = new AbortController();
    for (const event of ['scroll', 'focusin', 'pagehide'])
      addEventListener(event, note, { signal: stop.signal });
    return () => stop.abort();
  }, [page]);
}
