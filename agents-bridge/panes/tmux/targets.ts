import { Likelihood, type Lookup, type Pane, type Ranking } from '../multiplexer.ts';
import { unescapeName } from './escapes.ts';
import type { Row } from './formats.ts';

export interface Placed {
  readonly server: string;
  readonly row: Row;
  readonly pane: Pane;
}

/** Every exact way to name the pane, its window or its session. tmux itself would take a prefix. */
function namesOf(row: Row): string[] {
  // A name counts both as it was given and as tmux lists it.
  const sessions = [unescapeName(row.session_name), row.session_name, row.session_id];
  const inSession = [row.window_index, unescapeName(row.window_name), row.window_name];
  const windows = sessions
    .flatMap((session) => inSession.map((window) => `${session}:${window}`))
    .concat(row.window_id);
  const panes = windows.map((name) => `${name}.${row.pane_index}`);
  return [...sessions, ...windows, ...panes, row.pane_id];
}

/** The shortest target that means this pane and no other. */
export function targetOf(row: Row, alone: boolean, server: string | null): string {
  const session = unescapeName(row.session_name);
  const place = alone ? session : `${session}:${row.window_index}.${row.pane_index}`;
  return `tmux:${server === null ? '' : `${server}/`}${place}`;
}

/** Where no pane has an agent, the job waits at the current one and says what is there. */
function currentOf(panes: readonly Placed[], matches: readonly Placed[]): Placed | undefined {
  const oneWindow = new Set(matches.map(({ row }) => row.window_id)).size === 1;
  return panes.find(
    ({ row }) => row.pane_active === '1' && (oneWindow || row.window_active === '1'),
  );
}

/** A session or window means its one agent. Which pane has the focus never decides between two. */
function chooseAmong(matches: readonly Placed[], rank: Ranking): readonly Placed[] {
  const best = Math.max(...matches.map(({ pane }) => rank(pane)));
  const likeliest = matches.filter(({ pane }) => rank(pane) === best);
  if (best === Likelihood.agent || new Set(likeliest.map(({ pane }) => pane.id)).size === 1) {
    return likeliest;
  }
  const current = best < Likelihood.unproven ? currentOf(likeliest, matches) : undefined;
  return current ? [current] : matches;
}

function byForeground({ foreground }: Pane): number {
  return foreground === 'program' ? Likelihood.unproven : Likelihood.shell;
}

export function resolveTarget(
  target: string,
  all: readonly Placed[],
  absence: string,
  rank: Ranking = byForeground,
): Lookup {
  const name = target.slice('tmux:'.length);
  const matches = all.filter(({ server, row }) =>
    namesOf(row).some((known) => name === known || name === `${server}/${known}`),
  );
  const oneServer = new Set(matches.map(({ row }) => row.pid)).size === 1;
  const meant = oneServer ? chooseAmong(matches, rank) : matches;
  const [first] = meant;
  if (first && meant.every(({ pane }) => pane.id === first.pane.id)) {
    return { result: 'found', pane: first.pane };
  }
  const choices = [...new Set((first ? meant : all).map(({ pane }) => pane.target))];
  const listed = `${choices.slice(0, 8).join(', ')}${choices.length > 8 ? ', …' : ''}`;
  if (first) {
    return { result: 'absent', why: `${target} could be any of ${listed}. Name one of them.` };
  }
  const next =
    choices.length > 0
      ? `There are ${listed}.`
      : `${absence}. Start the agent in tmux, or check --tmux-socket.`;
  return { result: 'absent', why: `No pane is exactly ${target}. ${next}` };
}
