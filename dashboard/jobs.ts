import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Mesh } from '../client/mesh.ts';
import { JobwireError } from '../protocol/errors.ts';
import type { HistoryEntry } from '../protocol/state.ts';
import { type JobView, MAX_STEPS } from './payloads.ts';

const MAX_TEXT = 100_000;
const MAX_STEP_TEXT = 2000;
const MAX_REASON_BYTES = 8192;

function brief({ report, ...entry }: HistoryEntry): HistoryEntry {
  const detail = report?.detail?.slice(0, MAX_STEP_TEXT);
  return { ...entry, report: report && { event: report.event, detail } };
}

async function viewOf(mesh: Mesh, jobId: string, after: number): Promise<JobView> {
  const [state, task, output] = await Promise.all([
    mesh.status(jobId),
    mesh.task(jobId),
    mesh.output(jobId),
  ]);
  const history: HistoryEntry[] = [];
  for await (const entry of mesh.logs(jobId, { after })) {
    if (history.push(brief(entry)) > MAX_STEPS) history.shift();
  }
  const partial = output.text === null;
  const text = output.text ?? output.partial ?? '';
  return {
    state,
    history,
    prompt: task.prompt?.slice(0, MAX_TEXT) ?? null,
    output: {
      text: partial ? text.slice(-MAX_TEXT) : text.slice(0, MAX_TEXT),
      partial,
      cut: text.length > MAX_TEXT,
    },
    headless: task.run !== null,
    idle_ms: task.limits.idle_timeout_ms,
    stall_ms: task.limits.stall_timeout_ms,
  };
}

async function retry(mesh: Mesh, jobId: string): Promise<object> {
  if (!(await mesh.task(jobId)).run) return mesh.retry(jobId);
  const message = `This job runs a command, so it needs a terminal: jobwire retry ${jobId}`;
  throw new JobwireError('CONFLICT', message);
}

/** One job, and what a person can decide about it. */
export function jobRoutes(mesh: () => Promise<Mesh>): Hono {
  return new Hono()
    .get('/jobs/:id', async (c) =>
      c.json(await viewOf(await mesh(), c.req.param('id'), Number(c.req.query('after') ?? 0))),
    )
    .post('/jobs/:id/cancel', async (c) => c.json(await (await mesh()).cancel(c.req.param('id'))))
    .post('/jobs/:id/retry', async (c) => c.json(await retry(await mesh(), c.req.param('id'))))
    .on(
      'POST',
      ['/approvals/:id/approve', '/approvals/:id/deny'],
      bodyLimit({ maxSize: MAX_REASON_BYTES }),
      async (c) => {
        const decision = c.req.path.endsWith('/approve') ? 'approve' : 'deny';
        const reason = (await c.req.text()).trim() || undefined;
        return c.json(await (await mesh())[decision](c.req.param('id'), { reason }));
      },
    );
}
