import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadProfiles } from '../../agents-bridge/panes/profiles/index.ts';
import type { View } from '../../agents-bridge/panes/reading.ts';

const FOLDER = join(import.meta.dirname, '../fixtures/screens');

export const NOW_MS = Date.parse('2026-12-25T11:30:00Z');
export const bundled = loadProfiles(join(FOLDER, 'no-such-folder'));

/** Every recorded screen, as KIND/COLUMNS/NAME. */
export const SCREENS = readdirSync(FOLDER, { recursive: true, encoding: 'utf8' })
  .filter((path) => path.endsWith('.txt'))
  .map((path) => path.slice(0, -'.txt'.length))
  .sort();

export function viewOf(screen: string, more: Partial<View> = {}): View {
  return { title: '', screen, cursorRow: null, commandLines: [], ...more };
}

/** A recording's first line is the pane's title. */
export function recorded(path: string): View {
  const [title = '', ...rows] = readFileSync(join(FOLDER, `${path}.txt`), 'utf8').split('\n');
  return viewOf(rows.join('\n'), { title: title.slice('title: '.length) });
}

export function read(kind: string, view: View | string) {
  const reader = bundled.get(kind);
  if (!reader) throw new Error(`No profile for ${kind}`);
  return reader.read(typeof view === 'string' ? viewOf(view) : view, NOW_MS);
}
