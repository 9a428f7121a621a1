import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Mesh } from '../client/mesh.ts';
import { JobwireError } from '../protocol/errors.ts';
import { runsInShell } from '../protocol/statuses.ts';
import type { JobCache } from './job-cache.ts';
import { jobViewOf, TEXTS } from './job-view.ts';
import { groupViewOf, overviewOf } from './lists.ts';
import type { Search } from './search.ts';

const MAX_REASON_BYTES = 8192;

export interface JobParts {
  mesh(): Promise<Mesh>;
  cache(): Promise<JobCache>;
  search(): Promise<Search>;
}

function numberIn(c: Context, name: string): number | undefined {
  const text = c.req.query(name);
  return text === undefined ? undefined : Number(text);
}

async function retry(mesh: Mesh, jobId: string, revision: number | undefined): Promise<object> {
  if (!runsInShell(await mesh.status(jobId))) return mesh.retry(jobId, { revision });
  const message = `This job runs a command, so it needs a terminal: jobwire retry ${jobId}`;
  throw new JobwireError('CONFLICT', message);
}

/** The jobs, and what a person can decide about them. */
export function jobRoutes({ mesh, cache, search }: JobParts): Hono {
  const routes = new Hono();
  for (const [name, read] of Object.entries(TEXTS))
    routes.get(`/jobs/:id/${name}`, async (c) =>
      c.json(await read(await mesh(), c.req.param('id'), numberIn(c, 'attempt'))),
    );
  return routes
    .get('/overview', async (c) => {
      const { group, section, q = '' } = c.req.query();
      const fleet = await (await cache()).fleet();
      const found = await (await search()).among([...fleet.jobs.values()], q);
      return c.json(overviewOf(fleet, found, { group, section, shown: numberIn(c, 'shown') }));
    })
    .get('/group', async (c) =>
      c.json(groupViewOf(await (await cache()).fleet(), c.req.query('name') ?? '')),
    )
    .get('/jobs/:id', async (c) =>
      c.json(await jobViewOf(await mesh(), c.req.param('id'), await (await cache()).all())),
    )
    .post('/jobs/:id/cancel', async (c) =>
      c.json(
        await (await mesh()).cancel(c.req.param('id'), {
          by: 'a person on the dashboard',
          revision: numberIn(c, 'revision'),
        }),
      ),
    )
    .post('/jobs/:id/retry', async (c) =>
      c.json(await retry(await mesh(), c.req.param('id'), numberIn(c, 'revision'))),
    )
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
