import { JobwireError, unknownJob } from '../protocol/errors.ts';
import type { Page, QueryBody, QueryName, QueryResults } from '../protocol/queries.ts';
import { isOpen } from '../protocol/statuses.ts';
import type { Store } from '../store/store.ts';
import { JOB } from './job-table.ts';
import { AGENT, type Agent, BRIDGE, HOLD, type Hold } from './ledger.ts';
import { outputOf } from './output.ts';
import { PROMPT_BLOB, RUN_BLOB } from './rules/blobs.ts';
import { type Bridge, chooseBridge } from './rules/bridges.ts';
import type { Job } from './rules/job.ts';

const PAGE_ITEMS = 200;
const PAGE_BYTES = 512 * 1024;

async function jobOf(store: Store, jobId: string): Promise<Job> {
  const [job] = await store.get<Job>(JOB, [jobId]);
  if (job) return job;
  const { code, message } = unknownJob(jobId);
  throw new JobwireError(code, message);
}

/** As many of the rows as fit in one reply, and at least one. */
function pageOf<Row>(rows: Row[], placeOf: (row: Row) => number): Page<Row> {
  let count = 0;
  for (let bytes = 0; count < rows.length; count++) {
    bytes += JSON.stringify(rows[count]).length;
    if (count > 0 && bytes > PAGE_BYTES) break;
  }
  const last = rows[count - 1];
  const more = count < rows.length || rows.length === PAGE_ITEMS;
  return { items: rows.slice(0, count), next: more && last ? placeOf(last) : null };
}

/** Queries read the store and never memory, so they cannot tell of what is not committed. */
export const QUERIES: {
  [Name in QueryName]: (store: Store, body: QueryBody<Name>) => Promise<QueryResults[Name]>;
} = {
  status: async (store, { job_id }) => (await jobOf(store, job_id)).state,

  list: async (store, { group, status, after }) => {
    const jobs = await store.scan<Job>(JOB, group ?? null, after, PAGE_ITEMS);
    const { items, next } = pageOf(jobs, (job) => job.rank);
    const states = items.map((job) => job.state);
    return { items: states.filter((state) => !status || state.status === status), next };
  },

  logs: async (store, { job_id, after }) => {
    await jobOf(store, job_id);
    return pageOf(await store.jobHistory(job_id, after, PAGE_ITEMS), (entry) => entry.revision);
  },

  output: async (store, body) => outputOf(store, await jobOf(store, body.job_id), body),

  task: async (store, { job_id }) => {
    const { host, folder, limits } = await jobOf(store, job_id);
    const [prompt = null, run] = await Promise.all(
      [PROMPT_BLOB, RUN_BLOB].map((name) => store.blob(job_id, name)),
    );
    return { prompt, run: run ? { ...JSON.parse(run), host, folder } : null, limits };
  },

  agents: async (store) => {
    const held = new Set((await store.live<Hold>(HOLD)).map((hold) => hold.pane));
    const several = (await store.live<Bridge>(BRIDGE)).length > 1;
    return (await store.live<Agent>(AGENT)).map(({ liveness }) => ({
      ...liveness,
      target: several ? `${liveness.bridge}/${liveness.target}` : liveness.target,
      held: held.has(liveness.pane),
      ready: liveness.ready && liveness.job_id === null && !held.has(liveness.pane),
    }));
  },

  bridge: async (store, { target, host }) => {
    const bridges = await store.live<Bridge>(BRIDGE);
    const chosen = chooseBridge(bridges, target, host);
    if ('refusal' in chosen) throw new JobwireError(chosen.refusal.code, chosen.refusal.message);
    const bridge = bridges.find(({ name, status }) => name === chosen.name && status.online);
    if (bridge) return { bridge: bridge.name };
    throw new JobwireError(
      'UNKNOWN_TARGET',
      `No bridge that could see ${target} is online. Start one with "jobwire bridge".`,
    );
  },

  claim: async (store, { job_id, typing, run }) => {
    const job = await jobOf(store, job_id);
    const wanted = job.typing?.kind === 'interrupt' ? job.owes.interrupt : isOpen(job.state.status);
    const overtaken = job.typing?.kind === 'prompt' && job.stage !== 'waiting';
    if (
      job.typing?.id !== typing ||
      job.typing.run !== run ||
      !wanted ||
      overtaken ||
      job.state.held
    ) {
      throw new JobwireError('CONFLICT', 'the claim was withdrawn');
    }
    const prompt = job.typing.kind === 'prompt' ? await store.blob(job_id, PROMPT_BLOB) : '';
    return { prompt: prompt ?? '' };
  },
};
