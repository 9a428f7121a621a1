import { CREDENTIAL, type Credential, infoOf } from '../../protocol/credentials.ts';
import { errorOf, JobwireError, unknownJob } from '../../protocol/errors.ts';
import type { Page, QueryBody, QueryName, QueryResults } from '../../protocol/queries.ts';
import type { Alert, Approval } from '../../protocol/state.ts';
import type { Signal } from '../../protocol/team.ts';
import { JOB, type Store } from '../../store/store.ts';
import { ISSUED } from '../engine/credentials.ts';
import { type Agent, type Counters, KINDS } from '../engine/records.ts';
import { publicPart } from '../engine/reservations.ts';
import { checkBlob, PROMPT_BLOB, RUN_BLOB } from '../rules/blobs.ts';
import { type Bridge, chooseBridge } from '../rules/bridges.ts';
import { isSound } from '../rules/damage.ts';
import type { Job } from '../rules/job.ts';
import type { StoredReservation } from '../rules/reservations.ts';
import { sendableStateOf } from '../rules/state.ts';
import { listAgents, oldestFirst } from './agents.ts';
import { answerChore, answerClaim, answerLaunch, answerStanding } from './claims.ts';
import { outputOf } from './output.ts';
import { promptFor, promptOf } from './prompts.ts';

const PROMPT_START_LENGTH = 1500;
const PAGE_ITEMS = 200;
const PAGE_BYTES = 512 * 1024;

async function jobOf(store: Store, jobId: string): Promise<Job> {
  const [job] = await store.get(JOB, [jobId], isSound);
  if (job) return job;
  throw errorOf(unknownJob(jobId));
}

/** As many of the rows as fit in one reply, and at least one. */
function pageOf<Row>(rows: Row[], placeOf: (row: Row) => number): Page<Row> {
  let count = 0;
  for (let bytes = 0; count < rows.length; count++) {
    bytes += Buffer.byteLength(JSON.stringify(rows[count]));
    if (count > 0 && bytes > PAGE_BYTES) break;
  }
  const last = rows[count - 1];
  const more = count < rows.length || rows.length === PAGE_ITEMS;
  return { items: rows.slice(0, count), next: more && last ? placeOf(last) : null };
}

/** For rows whose id is a letter and a rising number. */
function pageByNumber<Row>(rows: Row[], idOf: (row: Row) => string, after: number): Page<Row> {
  const placeOf = (row: Row): number => Number(idOf(row).slice(1));
  const later = rows.filter((row) => placeOf(row) > after).sort((a, b) => placeOf(a) - placeOf(b));
  return pageOf(later.slice(0, PAGE_ITEMS), placeOf);
}

/** Queries read the store and never memory, so they cannot tell of what is not committed. */
export const QUERIES: {
  [Name in QueryName]: (
    store: Store,
    body: QueryBody<Name>,
    client: string,
  ) => Promise<QueryResults[Name]>;
} = {
  status: async (store, { job_id }) => sendableStateOf(await jobOf(store, job_id)).state,

  list: async (store, { group, status, after }) => {
    const jobs = await store.scan(JOB, group ?? null, after, PAGE_ITEMS, isSound);
    const rows = jobs.map((job) => ({ rank: job.rank, state: sendableStateOf(job).state }));
    const { items, next } = pageOf(rows, (row) => row.rank);
    const states = items.map((row) => row.state);
    return { items: states.filter((state) => !status || state.status === status), next };
  },

  logs: async (store, { job_id, after }) => {
    await jobOf(store, job_id);
    return pageOf(await store.jobHistory(job_id, after, PAGE_ITEMS), (entry) => entry.revision);
  },

  output: async (store, body) => outputOf(store, await jobOf(store, body.job_id), body),

  task: async (store, { job_id }) => {
    const job = await jobOf(store, job_id);
    const { host, folder } = job.origin;
    const { limits } = job.options;
    const unstored_input = job.work.kind === 'headless' && job.work.hadUnstoredInput;
    const prompt = (await promptOf(store, job)) ?? null;
    const json = await store.blob(job_id, RUN_BLOB);
    const run = json ? { ...JSON.parse(json), host, folder } : null;
    return { prompt, run, limits, unstored_input };
  },

  history: async (store, { after }) => {
    const [counters] = await store.live<Counters>(KINDS.counters);
    const entries = after === null ? [] : await store.history(after, PAGE_ITEMS);
    return { ...pageOf(entries, (entry) => entry.seq), last: counters?.historySeq ?? 0 };
  },

  alerts: async (store, { after }) =>
    pageOf(await store.scan<Alert>(KINDS.alert, null, after, PAGE_ITEMS), (alert) => alert.seq),

  prompts: (store, { job_ids }) =>
    Promise.all(
      job_ids.map(
        async (id) => (await store.blob(id, PROMPT_BLOB))?.slice(0, PROMPT_START_LENGTH) ?? '',
      ),
    ),

  agents: listAgents,

  bridges: async (store) =>
    (await store.live<Bridge>(KINDS.bridge)).map(({ name, status: { host, online } }) => ({
      name,
      host,
      online,
    })),

  approvals: async (store) =>
    oldestFirst(await store.live<Approval>(KINDS.approval), (request) => request.request_id),

  reservations: async (store, { after }) => {
    const all = (await store.live<StoredReservation>(KINDS.reservation)).map(publicPart);
    return pageByNumber(all, (one) => one.reservation_id, after);
  },

  inbox: async (store, { agent, after }) => {
    const signals = (await store.live<Signal>(KINDS.signal)).filter(({ to }) => to === agent);
    return pageByNumber(signals, (signal) => signal.signal_id, after);
  },

  tokens: async (store) => {
    const made = (await store.live<Credential>(CREDENTIAL)).filter(({ name }) => name !== ISSUED);
    return oldestFirst(made.map(infoOf), (token) => token.id);
  },

  bridge: async (store, { target, host }) => {
    const bridges = await store.live<Bridge>(KINDS.bridge);
    const chosen = chooseBridge(bridges, await store.live<Agent>(KINDS.agent), target, host);
    if ('refusal' in chosen) throw errorOf(chosen.refusal);
    const bridge = bridges.find(({ name, status }) => name === chosen.name && status.online);
    if (bridge) return { bridge: bridge.name };
    const others = bridges.filter(({ status }) => status.online).map(({ name }) => name);
    const advice =
      others.length > 0
        ? `Those online are: ${others.join(', ')}.`
        : 'Start one with "jobwire bridge".';
    const message = `No bridge that could see ${target} is online. ${advice}`;
    throw new JobwireError('UNKNOWN_TARGET', message);
  },

  claim: async (store, body, client) =>
    answerClaim(store, await jobOf(store, body.job_id), body, client),

  launch: async (store, body, client) =>
    answerLaunch(store, await jobOf(store, body.job_id), body, client),

  standing: answerStanding,

  chore: async (store, body, client) =>
    answerChore(store, await jobOf(store, body.job_id), body, client),

  briefing: async (store, { job_id, input }) =>
    promptFor(store, await jobOf(store, job_id), input, 'briefing'),

  check_output: async (store, { job_id, attempt: asked }) => {
    const { code, options } = await jobOf(store, job_id);
    const attempt = asked ?? code?.checkedAttempt ?? 0;
    const text = await store.blob(job_id, checkBlob(attempt));
    if (text !== undefined) return { job_id, attempt, text };
    const problem = options.check
      ? `No check has run for ${asked ? `attempt ${asked} of ` : ''}job ${job_id}.`
      : `Job ${job_id} has no --check.`;
    throw new JobwireError(
      'CONFLICT',
      `${problem} "jobwire explain ${job_id}" says how it stands.`,
    );
  },
};
