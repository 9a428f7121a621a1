import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { HistoryEntry, JobState, Mesh, Reservation } from '../../index.ts';
import { until } from '../support/processes.ts';
import type { World } from '../support/world.ts';
import { IDLE_MS, type Known, type Load } from './load.ts';

/** After a longer pause the agent itself was held up, and a verdict may be right. */
const STEADY_MS = 1000;

/** The entries that made a job final. What comes after is only noted. */
export function finalEntries(entries: HistoryEntry[]) {
  return entries.filter(
    ({ final, kind, outcome }) =>
      final &&
      (kind === 'decision' || kind === 'verdict' || outcome === 'applied' || outcome === 'late'),
  );
}

export interface Stored {
  states: Map<string, JobState>;
  history: HistoryEntry[];
  retained: Map<string, unknown>;
  reservations: Reservation[];
}

async function historyOf(mesh: Mesh) {
  const history: HistoryEntry[] = [];
  for (let after: number | null = 0; after !== null; ) {
    const page = await mesh.history(after);
    history.push(...page.items);
    after = page.next;
  }
  return history;
}

function retainedFaults({ states, retained }: Pick<Stored, 'states' | 'retained'>) {
  const topics = [...states.keys()].flatMap((id) =>
    ['state', 'result'].map((slot) => `jobwire/jobs/${id}/${slot}`),
  );
  return [...new Set([...topics, ...retained.keys()])].filter(
    (topic) => !isDeepStrictEqual(retained.get(topic), states.get(topic.split('/')[2])),
  );
}

/** Reads all that a client can, once the mesh has had the time to catch up. */
export async function readStored(world: World): Promise<Stored> {
  const mesh = await world.client();
  const spool = join(world.workdir, '.jobwire/spool');
  // What has not come by then is a fault, which the checks name better than a timeout would.
  const settle = (done: () => unknown) => until(done, 15_000).catch(() => {});
  await settle(() => !readdirSync(spool).some((name) => name.endsWith('.json')));
  const states = new Map<string, JobState>();
  for await (const state of mesh.list()) states.set(state.job_id, state);
  const retained = new Map<string, unknown>();
  const client = await world.mqtt();
  client.on('message', (topic, payload) => retained.set(topic, JSON.parse(`${payload}`)));
  await client.subscribeAsync(['jobwire/jobs/+/state', 'jobwire/jobs/+/result'], { qos: 1 });
  await settle(() => retainedFaults({ states, retained }).length === 0);
  const reservations = await mesh.reservations.list();
  return { states, retained, reservations, history: await historyOf(mesh) };
}

function storyOf(entries: HistoryEntry[]) {
  const lineOf = ({ at, kind, note, outcome, status, report }: HistoryEntry) =>
    [at, report?.event ?? kind, report?.spool_age_ms, outcome, note, status]
      .filter(Boolean)
      .join(' ');
  return entries.map(lineOf).join('; ');
}

/**
 * J5: a duplicate is no sign of life. Once it is connected again, mqtt.js repeats what was not
 * acknowledged, one at a time, and holds back all that is new. On a busy machine that can fill the
 * whole idle window.
 */
function followsOnlyDuplicates(verdict: HistoryEntry, entries: HistoryEntry[]) {
  const before = entries.slice(0, entries.indexOf(verdict));
  const first = before[before.findLastIndex(({ outcome }) => outcome !== 'duplicate') + 1];
  return !!first && Date.parse(verdict.at) - Date.parse(first.at) >= IDLE_MS;
}

function closedAlive({ id, lifeAtMs }: Known, entries: HistoryEntry[]) {
  return entries
    .filter(({ kind, at }) => kind === 'verdict' && Date.parse(at) > lifeAtMs[0] + STEADY_MS)
    .filter((verdict) => !followsOnlyDuplicates(verdict, entries))
    .map((verdict) => {
      const around = entries.filter(
        ({ at }) => Math.abs(Date.parse(at) - Date.parse(verdict.at)) < 3 * IDLE_MS,
      );
      return `${id}, last alive at ${new Date(Math.max(...lifeAtMs)).toISOString()}: ${storyOf(around)}`;
    });
}

function isSteady({ lifeAtMs }: Known) {
  const pauses = lifeAtMs.slice(1).map((atMs, before) => atMs - lifeAtMs[before]);
  return pauses.length > 0 && Math.max(...pauses) < STEADY_MS;
}

function each<Item>(items: Item[], faultsOf: (item: Item, at: number) => unknown) {
  return { checked: items.length, faults: items.flatMap((item, at) => faultsOf(item, at) || []) };
}

/** By promise: how many cases there were, and those that broke it. */
export function check(load: Load, stored: Stored) {
  const { states, history } = stored;
  const byJob = new Map<string, HistoryEntry[]>(load.jobs.map(({ id }) => [id, []]));
  for (const entry of history) byJob.get(entry.job_id)?.push(entry);
  const entriesOf = (id: string) => byJob.get(id) ?? [];
  const differs = (told: JobState) => !isDeepStrictEqual(told, states.get(told.job_id)) && told;
  const promised = load.jobs.flatMap(({ id, promised }) => promised.map((one) => [id, one]));
  const typed = load.agents.flatMap(({ pastes, messages }) =>
    pastes.map((text) => ({ id: /This is job (\S+),/.exec(text)?.[1] ?? text, pastes, messages })),
  );
  return {
    'an acknowledged report is in the history once': each(promised, ([id, report]) => {
      const times = entriesOf(id).filter((entry) => entry.report?.id === report).length;
      return times !== 1 && `${id} has ${report} ${times} times`;
    }),
    'the history has no hole or repeat': each(history, ({ seq }, at) => seq !== at + 1 && seq),
    'a submit makes one job': each([...states.keys()], (id) => !byJob.has(id) && id),
    'a job ends, and as its clients acted': each(load.jobs, ({ id, endings }) => {
      const state = states.get(id);
      if (state?.final && endings.includes(state.status)) return false;
      return `${id} is ${state?.status}, not ${endings}: ${storyOf(entriesOf(id).slice(-5))}`;
    }),
    'a job has one final entry': each(load.jobs, ({ id }) => {
      const statuses = finalEntries(entriesOf(id)).map(({ status }) => status);
      return !isDeepStrictEqual(statuses, [states.get(id)?.status]) && `${id}: [${statuses}]`;
    }),
    'a waiter or a cancel got the stored outcome': each(load.jobs, ({ id, told }) =>
      told.length === 0 ? `${id}: no answer` : told.filter(differs),
    ),
    'a final state heard live is the stored one': each(
      load.heard.filter(({ final }) => final),
      differs,
    ),
    'a prompt is typed once': each(typed, ({ id, pastes, messages }) => {
      const copies = (texts: string[]) => texts.join('').split(`This is job ${id},`).length - 1;
      return (copies(pastes) !== 1 || copies(messages) > 1) && id;
    }),
    'a job that showed life was not closed': each(load.jobs.filter(isSteady), (job) =>
      closedAlive(job, entriesOf(job.id)),
    ),
    'a retained message is the stored state': {
      checked: stored.retained.size,
      faults: retainedFaults(stored),
    },
    'a path is held only by whoever was told so': {
      checked: load.wishes.length,
      faults: [
        ...load.wishes.filter(({ as, granted, holders, listed }) =>
          granted ? `${holders}` !== as || `${listed}` !== as : listed.includes(as),
        ),
        ...stored.reservations,
      ],
    },
  };
}
