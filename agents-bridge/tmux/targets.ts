import type { Lookup, Pane } from '../multiplexer.ts';
import type { Row } from './formats.ts';

export interface Placed {
  readonly server: string;
  readonly row: Row;
  readonly pane: Pane;
}

/** Every exact way to name the pane, its window or its session. tmux itself would take a prefix. */
function namesOf(row: Row): string[] {
  const sessions = [row.session_name, row.session_id];
  const windows = sessions
    .flatMap((session) => [`${session}:${row.window_index}`, `${session}:${row.window_name}`])
    .concat(row.window_id);
  return [
    ...sessions,
    ...windows,
    ...windows.map((name) => `${name}.${row.pane_index}`),
    row.pane_id,
  ];
}

/** The shortest target that means this pane and no other. */
export function targetOf(row: Row, alone: boolean, server: string | null): string {
  const place = alone
    ? row.session_name
    : `${row.session_name}:${row.window_index}.${row.pane_index}`;
  return `tmux:${server === null ? '' : `${server}/`}${place}`;
}

/** A session or window means its one agent, or of several the one that is current. */
function chooseAmong(matches: readonly Placed[]): Placed | undefined {
  const programs = matches.filter(({ pane }) => pane.foreground === 'program');
  const pool = programs.length > 0 ? programs : matches;
  if (new Set(pool.map(({ pane }) => pane.id)).size === 1) return pool[0];
  const active = pool.filter(({ row }) => row.pane_active === '1');
  const oneWindow = new Set(matches.map(({ row }) => row.window_id)).size === 1;
  return active.find(({ row }) => oneWindow || row.window_active === '1');
}

export function resolveTarget(target: string, all: readonly Placed[], absence: string): Lookup {
  const name = target.slice('tmux:'.length);
  const matches = all.filter(({ server, row }) =>
    namesOf(row).some((known) => name === known || name === `${server}/${known}`),
  );
  const oneServer = new Set(matches.map(({ row }) => row.pid)).size === 1;
  const chosen = oneServer ? chooseAmong(matches) : undefined;
  if (chosen) return { result: 'found', pane: chosen.pane };
  const choices = [...new Set((matches.length > 0 ? matches : all).map(({ pane }) => pane.target))];
  const listed = `${choices.slice(0, 8).join(', ')}${choices.length > 8 ? ', …' : ''}`;
  if (matches.length > 0) {
    return { result: 'absent', why: `${target} could be any of ${listed}. Name one of them.` };
  }
  const next =
    choices.length > 0
      ? `There are ${listed}.`
      : `${absence}. Start the agent in tmux, or check --tmux-socket.`;
  return { result: 'absent', why: `No pane is exactly ${target}. ${next}` };
}
