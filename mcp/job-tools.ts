import { setMaxListeners } from 'node:events';
import { z } from 'zod';
import { endsWait, type WaitOptions } from '../client/waiting.ts';
import { badUsage, JobwireError } from '../protocol/errors.ts';
import { nameSchema } from '../protocol/report.ts';
import { agentView, jobView, quoted } from './results.ts';
import { keyField, maxWaitField, type Tool, tool, waitAtMost } from './tool.ts';

const MAX_AGENTS = 200;
const OUTPUT_CHARS = 20_000;
const job_id = nameSchema;
const OUT_OF_REACH =
  'A token that is limited to panes acts only on their plain jobs, and on none that a job in another pane waits for.';

/** What any tool that makes a job takes. */
export const JOB_FIELDS = {
  key: keyField.describe(
    'Names this job for the whole mesh, so make it specific. Repeating the call with the same key gives the same job and types nothing twice.',
  ),
  prompt: z.string(),
  title: z.string().optional(),
  group: z.string().optional(),
  after: z
    .array(job_id)
    .max(100)
    .optional()
    .describe('Start when these jobs have completed, with their answers.'),
  timeout_seconds: z.number().min(1).optional().describe("The job's deadline."),
};

const listAgents = tool({
  description:
    'List the agents that jobs can be delegated to, with their target and whether they are ready.',
  input: {},
  readOnly: true,
  async run(_input, { mesh, signal }) {
    const agents = await mesh.agents({ signal });
    return { agents: agents.slice(0, MAX_AGENTS).map(agentView), total: agents.length };
  },
});

const delegate = tool({
  description:
    'Give a job to another agent. Returns its job_id at once; then call wait. A busy agent gets the job when it is free.',
  input: {
    ...JOB_FIELDS,
    target: z.string().optional().describe('A target from list_agents, such as tmux:review.'),
    role: nameSchema
      .optional()
      .describe('In place of target: the next ready agent with this role.'),
    agent: nameSchema
      .optional()
      .describe('The kind of agent, if it is not detected. "generic" is any program.'),
    fresh: z.boolean().optional().describe('Start a new conversation first.'),
  },
  refusal: `This token may not delegate there. ${OUT_OF_REACH}`,
  async run({ target, timeout_seconds, ...rest }, { mesh, signal }) {
    if ((target === undefined) === (rest.role === undefined))
      throw badUsage('Give either target or role. list_agents shows both.');
    const timeoutMs = timeout_seconds && timeout_seconds * 1000;
    return jobView(
      await mesh.submit({ ...rest, agentSession: target, workdir: null, timeoutMs, signal }),
    );
  },
});

const wait = tool({
  description:
    'Wait for any or all of these jobs to end. If "over" is false the jobs go on: call it again. A status that is not "final" (timed_out, lost, undelivered) is a guess, and a late result may replace it.',
  input: {
    job_ids: z.array(job_id).min(1).max(50),
    mode: z.enum(['all', 'any']).default('all'),
    final: z.boolean().default(false).describe('Sit out statuses that are not final.'),
    until_blocked: z
      .boolean()
      .default(false)
      .describe('Also end for a job that waits on a person.'),
    max_wait_seconds: maxWaitField,
  },
  readOnly: true,
  async run({ job_ids, mode, final, until_blocked, max_wait_seconds }, call) {
    const { mesh } = call;
    const terms: WaitOptions = { final, until: until_blocked ? 'blocked' : undefined };
    const states = await Promise.all([...new Set(job_ids)].map((id) => mesh.status(id, call)));
    const ended = new Set(states.filter((state) => state.final).map((state) => state.job_id));
    await waitAtMost(max_wait_seconds, call, (signal) => {
      setMaxListeners(0, signal);
      const waits = states.map(async ({ job_id: id }, at) => {
        if (ended.has(id)) return;
        await mesh.wait(id, { ...terms, signal, onState: (state) => states.splice(at, 1, state) });
        ended.add(id);
      });
      return mode === 'any' ? Promise.race(waits) : Promise.all(waits);
    });
    const waiting = states.filter((state) => !endsWait(state, terms)).map((state) => state.job_id);
    const over = waiting.length < (mode === 'any' ? states.length : 1);
    const next = over
      ? 'read_output gives the whole answer of a completed job.'
      : 'The wait is not over, and the jobs go on. Call wait again with the same arguments.';
    return { over, next, waiting_for: waiting, jobs: states.map(jobView) };
  },
});

const readOutput = tool({
  description: `Read a job's answer, ${OUTPUT_CHARS} characters at a time. "partial" is what a headless job has written so far, and is never its answer.`,
  input: {
    job_id,
    attempt: z.int().min(1).optional(),
    offset: z.int().min(0).default(0).describe('The next_offset of the call before.'),
  },
  readOnly: true,
  async run({ job_id: id, attempt: wanted, offset }, { mesh, signal }) {
    const { attempt, status, text, partial } = await mesh.output(id, { attempt: wanted, signal });
    const answer = quoted(text, OUTPUT_CHARS, offset);
    const unfinished = answer ? null : quoted(partial, OUTPUT_CHARS, offset);
    return { job_id: id, attempt, status, answer, partial: unfinished };
  },
});

const cancel = tool({
  description: 'End a job for good, and interrupt its agent.',
  input: { job_id, detail: z.string().optional().describe('Why.') },
  refusal: `This token may not cancel that job. ${OUT_OF_REACH}`,
  async run({ job_id: id, detail }, { mesh, signal }) {
    const state = await mesh.status(id, { signal });
    return jobView(
      state.status === 'cancelled'
        ? state
        : await mesh.cancel(id, { detail, by: 'an agent, through MCP', signal }),
    );
  },
});

const retry = tool({
  description: 'Give a job that is no longer open its next attempt.',
  input: {
    job_id,
    attempt: z
      .int()
      .min(1)
      .describe('The attempt that ended. Repeating the call then starts no further one.'),
  },
  refusal: `This token retries only jobs in panes, and those of its project. ${OUT_OF_REACH}`,
  async run({ job_id: id, attempt }, { mesh, signal }) {
    const state = await mesh.status(id, { signal });
    if (state.attempt < attempt)
      throw new JobwireError('CONFLICT', `Job ${id} is at attempt ${state.attempt}. Name that.`);
    if (state.attempt > attempt) return jobView(state);
    return jobView(await mesh.retry(id, { key: `retry ${id} at ${state.revision}`, signal }));
  },
});

export const JOB_TOOLS: Record<string, Tool> = {
  list_agents: listAgents,
  delegate,
  wait,
  read_output: readOutput,
  cancel,
  retry,
};
