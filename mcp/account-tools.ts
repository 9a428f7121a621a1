import { z } from 'zod';
import { collect } from '../client/team/team.ts';
import { nameSchema } from '../protocol/report.ts';
import { isOpen, STATUSES } from '../protocol/statuses.ts';
import { accountOf } from '../views/account.ts';
import { fleetAround, wholeFleet } from '../views/source.ts';
import { summarise } from '../views/summary.ts';
import { summaryMarkdown } from '../views/summary-markdown.ts';
import { jobView, quoted } from './results.ts';
import { maxWaitField, type Tool, tool, waitAtMost } from './tool.ts';

// The tools that tell how jobs stand. An orchestrator may not read their history, so none of them does.

const PAGE = 50;
const TEXT_CHARS = 20_000;
const CHECK_CHARS = 4000;
const offset = z.int().min(0).default(0).describe('The next_offset of the call before.');

const listJobs = tool({
  description: `List jobs, newest first and ${PAGE} at a time.`,
  input: { group: z.string().optional(), status: z.enum(STATUSES).optional(), offset },
  readOnly: true,
  async run({ group, status, offset: from }, { mesh, signal }) {
    const all = (await collect(mesh.list({ group, status, signal }))).reverse();
    const jobs = all
      .slice(from, from + PAGE)
      .map((state) => ({ ...jobView(state), title: quoted(state.title) }));
    return {
      jobs,
      total: all.length,
      next_offset: from + PAGE < all.length ? from + PAGE : undefined,
    };
  },
});

const summary = tool({
  description: 'Sum up what landed, what needs a person and what failed, as Markdown.',
  input: {
    group: z.string().optional().describe('All of this group. Without one, the last 12 hours.'),
    offset,
  },
  readOnly: true,
  async run({ group, offset: from }, { mesh, signal }) {
    const [first] = group === undefined ? [] : await mesh.groups.jobs(group, { signal });
    const sinceMs = first ? Date.parse(first.created_at) : Date.now() - 12 * 3_600_000;
    const told = summarise(await wholeFleet(mesh, group), [], { group, sinceMs });
    return { markdown: quoted(summaryMarkdown(told).join('\n'), TEXT_CHARS, from) };
  },
});

const explain = tool({
  description:
    'Say why a job stands as it does, what a person could do next, and what a failed check printed.',
  input: { job_id: nameSchema },
  readOnly: true,
  async run({ job_id }, { mesh, signal }) {
    const state = await mesh.status(job_id, { signal });
    const { section, why, next } = accountOf(state, await fleetAround(mesh, [state]));
    const printed =
      state.check?.status === 'failed' ? (await mesh.checkOutput(job_id, { signal })).text : null;
    return {
      ...jobView(state),
      section,
      why: quoted(why, CHECK_CHARS),
      next,
      check_output: quoted(printed?.slice(-CHECK_CHARS) ?? null, CHECK_CHARS),
    };
  },
});

const waitGroup = tool({
  description:
    'Wait until no job of a group is open, or the group has halted. If "over" is false the jobs go on: call it again.',
  input: { group: z.string(), max_wait_seconds: maxWaitField },
  readOnly: true,
  async run({ group, max_wait_seconds }, call) {
    let hasEnded = false;
    await waitAtMost(max_wait_seconds, call, async (signal) => {
      await call.mesh.groups.wait(group, { signal });
      hasEnded = true;
    });
    const states = await call.mesh.groups.jobs(group, call);
    const counts: Record<string, number> = {};
    for (const { status } of states) counts[status] = (counts[status] ?? 0) + 1;
    const over = hasEnded || !states.some(({ status }) => isOpen(status));
    return {
      over,
      counts,
      next: over
        ? 'summary tells how each job ended.'
        : 'Call wait_group again with the same arguments.',
    };
  },
});

export const ACCOUNT_TOOLS: Record<string, Tool> = {
  list_jobs: listJobs,
  summary,
  explain,
  wait_group: waitGroup,
};
