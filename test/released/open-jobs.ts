// The jobs of test/fixtures/stores/1/open-jobs: one for each way in which format 1 has a job open.
import { join } from 'node:path';
import { digestOfToken } from '../../protocol/credentials.ts';
import { all } from '../data/showing.ts';
import { FIXTURES } from '../data/stores.ts';
import type { World } from '../support/world.ts';
import type { Stage } from './players.ts';

export const OPEN_JOBS = join(FIXTURES, 'open-jobs');
export const JOB_TOKEN = 'jw_ba9876543210_sample-token-of-a-job';
export const JOB_CREDENTIAL = { id: 'ba9876543210', digest: digestOfToken(JOB_TOKEN) };

const HOUR_MS = 3_600_000;
const reserve = [{ repo: '/sample/repo', path: 'src', fold: false }];
const run = { argv: ['agent'], format: 'text' };

export const promptOf = (jobId: string) => `The prompt of ${jobId}: Größe 世界 "quoted"\nline 2`;

/** The body of each `submit`, in order. A job's key is `key of <id>`. */
export const SUBMISSIONS: Record<string, any> = Object.fromEntries(
  Object.entries<any>({
    done: {},
    sealed: {},
    after: { after: ['done', 'sealed'], target: 'tmux:after' },
    reserver: { reserve },
    reserving: { reserve, target: 'tmux:reserving' },
    pooled: { role: 'builder' },
    'empty-pool': { role: 'tester' },
    locating: { target: 'tmux:locating' },
    started: { target: 'tmux:shared', nudge: true },
    queued: { target: 'tmux:shared' },
    'queued-next': { target: 'tmux:shared' },
    waiting: { target: 'tmux:waiting', agent: 'codex', fresh: true },
    held: { target: 'tmux:held' },
    claimed: { target: 'tmux:claimed' },
    typed: { target: 'tmux:typed' },
    unconfirmed: { target: 'tmux:unconfirmed', limits: { delivery_grace_ms: 1 } },
    dialog: { target: 'tmux:dialog' },
    limited: { target: 'tmux:limited' },
    lost: { target: 'tmux:lost' },
    'retried-pane': { target: 'tmux:retried' },
    handed: { title: 'A title', group: 'night', complete_on: 'turn-end' },
    asking: {},
    permission: {},
    overdue: { limits: { timeout_ms: 1 } },
    retried: {},
    unclaimed: { run },
    headless: { run },
    loop: { target: 'tmux:worker', loop: { reviewer: 'human' } },
    review: { target: 'tmux:author', loop: { reviewer_target: 'tmux:critic' } },
  }).map(([id, body]) => {
    const limits = { delivery_grace_ms: HOUR_MS, heartbeat_timeout_ms: HOUR_MS, ...body.limits };
    return [id, { prompt: promptOf(id), ...body, limits }];
  }),
);

/** Where the bridge left the jobs that it did not start. */
export const LEFT_AT: Record<string, Stage> = {
  locating: 'locating',
  waiting: 'waiting',
  held: 'waiting',
  claimed: 'claimed',
  typed: 'typed',
  unconfirmed: 'typed',
  'review.r1': 'waiting',
};

/** Options of the library's `submit`. The fixture has the command that the released library made of them. */
export const KEYED = { prompt: promptOf('keyed'), key: 'nightly', group: 'night', workdir: null };

/** All that a mesh tells an operator. */
export async function shownBy(world: World) {
  const mesh = await world.client();
  const shown: Record<string, any> = {
    approvals: await mesh.approvals(),
    reservations: await mesh.reservations.list(),
    tokens: await mesh.tokens.list(),
    'first answer': await mesh.output('retried', { attempt: 1 }),
  };
  for (const state of await all(mesh.list())) {
    const id = state.job_id;
    const [task, output] = [await mesh.task(id), await mesh.output(id)];
    shown[`job ${id}`] = { state, task, output, logs: await all(mesh.logs(id)) };
  }
  return shown;
}
