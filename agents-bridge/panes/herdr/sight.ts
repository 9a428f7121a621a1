import type { Lookup, Sight } from '../multiplexer.ts';
import { type EndedProcesses, pidOf, terminalIdentity } from './identity.ts';
import type { PaneRecord } from './records.ts';
import type { Survey } from './survey.ts';
import type { Failure } from './wire.ts';

interface Row {
  readonly id: string | null;
  readonly record: PaneRecord;
  readonly lookup: Lookup;
}

/** The survey at one moment. */
interface Scene {
  readonly rows: readonly Row[];
  readonly failure: Failure | null;
  readonly everAnswered: boolean;
  /** herdr went away, came back or was replaced less than the grace period ago. */
  readonly settling: boolean;
  /** The bridge started less than the grace period ago, so it may have missed that. */
  readonly justStarted: boolean;
}

const SETTLING = 'herdr has just started, and may not list every pane and agent yet';

const absent = (why: string): Lookup => ({ result: 'absent', why });
const unsure = (why: string): Lookup => ({ result: 'unsure', why });

/** `listed`: this look read the list of panes, and did not take it from an earlier one. */
export function sightOf(survey: Survey, ended: EndedProcesses, listed: boolean): Sight {
  const scene = sceneOf(survey);
  return {
    panes: scene.rows.flatMap(({ lookup }) => (lookup.result === 'found' ? [lookup.pane] : [])),
    find: (paneId) => find(scene, paneId, ended),
    resolve(target): Lookup {
      const lookup = resolve(scene, target);
      if (lookup.result !== 'absent' || listed) return lookup;
      // An agent may have been named a moment ago, and `not_found` is final.
      survey.changes.raise();
      return unsure(`${target} was not in herdr's last list of panes`);
    },
  };
}

function sceneOf(survey: Survey): Scene {
  const { failure, timing } = survey;
  const nowMs = performance.now();
  const settling = nowMs - survey.changedAtMs < timing.graceMs;
  const terminals = failure ? [] : [...survey.terminals.values()];
  const rows = terminals.map((terminal): Row => {
    const { id, record } = terminal;
    const namesakes = terminals.filter((other) => record.name && other.record.name === record.name);
    const pane = terminal.toPane(namesakes.length === 1, settling);
    const lookup: Lookup = typeof pane === 'string' ? unsure(pane) : { result: 'found', pane };
    return { id, record, lookup };
  });
  const justStarted = nowMs - survey.startedAtMs < timing.graceMs;
  return { rows, failure, settling, justStarted, everAnswered: survey.version !== null };
}

function resolve({ rows, failure, settling, everAnswered }: Scene, target: string): Lookup {
  if (failure) {
    if (failure.kind !== 'down' || (everAnswered && settling)) return unsure(failure.why);
    return absent(`${failure.why}. Start it, or give --herdr-session or --herdr-socket.`);
  }
  const name = target.slice('herdr:'.length);
  const matches = rows.filter(({ record }) => record.pane_id === name || record.name === name);
  if (matches.length > 1) {
    const targets = matches.map(({ record }) => `herdr:${record.pane_id}`).join(', ');
    return absent(`${target} names several agents. Use one of ${targets}.`);
  }
  if (matches[0]) return matches[0].lookup;
  if (settling) return unsure(SETTLING);
  return absent(`No herdr agent or pane is called ${target}. See \`jobwire agent list\`.`);
}

/** `absent` makes a job `lost`, so every doubt comes first. */
function find(scene: Scene, id: string, ended: EndedProcesses): Lookup {
  const { rows, failure } = scene;
  const row = rows.find((one) => one.id === id);
  if (row) return row.lookup;
  if (ended.has(id)) return absent("the pane's process has ended");
  const byProcess = pidOf(id) !== null;
  const inGrace = scene.settling || scene.justStarted;
  if (failure) {
    const staysDown = failure.kind === 'down' && !inGrace;
    return staysDown && !byProcess ? absent(failure.why) : unsure(failure.why);
  }
  const couldBeIt = rows.some((one) =>
    byProcess ? one.id === null : terminalIdentity(one.record.terminal_id) === id,
  );
  if (couldBeIt) return unsure('herdr lists a pane that could not be identified');
  return inGrace ? unsure(SETTLING) : absent('herdr no longer has the pane');
}
