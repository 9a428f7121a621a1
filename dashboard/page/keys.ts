import { isList, listLink } from './place.ts';

function step(by: number): void {
  const links = [
    ...document.querySelectorAll<HTMLElement>('.needs a, .jobs a, .tasks li > div > a'),
  ];
  const at = links.indexOf(document.activeElement as HTMLElement);
  links[Math.max(0, at + by)]?.focus();
}

const KEYS: Record<string, () => void> = {
  '/': () => document.querySelector<HTMLElement>('[type=search]')?.focus(),
  j: () => step(1),
  k: () => step(-1),
  Escape: () => {
    if (!isList()) location.hash = listLink();
  },
};

/** Shortcuts only move about. A decision takes its own button, so no stray key makes one. */
export function onKey(event: KeyboardEvent): void {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
    if (key === 'Escape') target.blur();
    if (key !== 'Enter' || target.type !== 'search') return;
    document.querySelector<HTMLElement>('.jobs a')?.focus();
  } else if (KEYS[key]) KEYS[key]();
  else return;
  event.preventDefault();
}
