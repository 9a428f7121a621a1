import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import type { MeshOptions } from '../client/settings.ts';
import { type ErrorCode, JobwireError } from '../protocol/errors.ts';
import { bearerOf, operatorOnly, ownOriginOnly, strictHeaders } from './guards.ts';
import { JobCache } from './job-cache.ts';
import { jobRoutes } from './jobs.ts';
import { isPass, newPass } from './passes.ts';
import { Search } from './search.ts';
import { Source } from './source.ts';
import { historyFeed, Streams, tickFeed } from './streams.ts';

const READY_MS = 2000;
const MAX_USED_LINKS = 10_000;
const FILES = {
  '/': ['index.html', 'text/html'],
  '/main.js': ['main.js', 'text/javascript'],
  '/style.css': ['style.css', 'text/css'],
  '/icon.svg': ['icon.svg', 'image/svg+xml'],
} as const;
const HTTP_STATUS: Partial<Record<ErrorCode, 400 | 404 | 503>> = {
  BAD_USAGE: 400,
  UNKNOWN_JOB: 404,
  MESH_UNREACHABLE: 503,
  STORE_UNREACHABLE: 503,
};

export interface AppOptions {
  readonly mesh: MeshOptions & { readonly token: string };
  /** Signs sign-in links and requests to stop. It is new at each start, which ends the old ones. */
  readonly secret: string;
  /** Whether the metrics need the token, as the public topics then do. */
  readonly requireAuth: boolean;
  /** The folder of the built page. */
  readonly pageUrl: URL;
  onStop(): void;
  onError(cause: string): void;
}

export interface App {
  handle(request: IncomingMessage, response: ServerResponse): Promise<void>;
  close(): Promise<void>;
}

type Routes = Hono<{ Bindings: HttpBindings }>;

/** Makes a thing when it is first wanted, and again if that failed. */
function lazily<Thing>(make: () => Promise<Thing>): () => Promise<Thing> {
  let made: Promise<Thing> | undefined;
  return () => {
    made ??= make().catch((error: unknown) => {
      made = undefined;
      throw error;
    });
    return made;
  };
}

function refusal(error: Error, c: Context, options: AppOptions): Response {
  if (error instanceof JobwireError) {
    const { code, message } = error;
    return c.json({ error: { code, message } }, HTTP_STATUS[code] ?? 409);
  }
  if (error instanceof HTTPException) {
    const { status } = error;
    const code = { 401: 'FORBIDDEN', 403: 'FORBIDDEN', 503: 'CONFLICT' }[status as 401];
    const message = error.message || 'The request is too long.';
    return c.json({ error: { code: code ?? 'BAD_USAGE', message } }, status);
  }
  options.onError(error.message);
  return c.json({ error: { code: 'INTERNAL', message: "See the mesh's log." } }, 500);
}

/** What `jobwire open` and `jobwire down` call, each with a pass that the run's secret signed. */
function addPassRoutes(app: Routes, { secret, mesh, onStop }: AppOptions): void {
  const usedLinks = new Set<string>();
  app.post('/sign-in', (c) => {
    const link = bearerOf(c);
    for (const used of usedLinks) if (!isPass(used, secret, 'link')) usedLinks.delete(used);
    const fresh = !usedLinks.has(link) && usedLinks.size < MAX_USED_LINKS;
    if (!fresh || !isPass(link, secret, 'link')) {
      const message = 'This link has been used or is too old. "jobwire open" makes another.';
      throw new HTTPException(401, { message });
    }
    usedLinks.add(link);
    return c.json({ session: newPass(mesh.token, 'session') });
  });
  app.on(['GET', 'POST'], '/run', (c) => {
    if (!isPass(bearerOf(c), secret, 'stop')) {
      throw new HTTPException(401, { message: 'Use "jobwire down".' });
    }
    if (c.req.method === 'POST') c.env.outgoing.once('close', onStop);
    return c.json({ pid: process.pid });
  });
}

export function createApp(options: AppOptions): App {
  const closing = new AbortController();
  let opened: Source | undefined;
  const source = lazily(async () => {
    opened = await Source.open({ ...options.mesh, signal: closing.signal });
    return opened;
  });
  const mesh = async (): Promise<Source['mesh']> => (await source()).mesh;
  const cache = lazily(async () => new JobCache(await source()));
  const search = lazily(async () => new Search(await source()));
  const metrics = lazily(async () =>
    (await import('./metrics.ts')).createMetrics(await source(), await cache()),
  );
  const streams = new Streams();
  const signedIn = operatorOnly(options.mesh.token);

  const app: Routes = new Hono();
  app.onError((error, c) => refusal(error, c, options));
  app.use(strictHeaders, ownOriginOnly);
  for (const [path, [name, type]] of Object.entries(FILES)) {
    const headers = { 'Content-Type': `${type}; charset=utf-8` };
    app.get(path, async (c) =>
      c.body(await readFile(new URL(name, options.pageUrl), 'utf8'), 200, headers),
    );
  }
  addPassRoutes(app, options);
  app.get('/healthz', (c) => c.text('ok\n'));
  app.get('/readyz', (c) =>
    mesh()
      .then((client) => client.history(null, { signal: AbortSignal.timeout(READY_MS) }))
      .then(
        () => c.text('ready\n'),
        () => c.text('the registry does not answer\n', 503),
      ),
  );
  if (options.requireAuth) app.use('/metrics', signedIn);
  app.get('/metrics', async (c) => {
    const register = await (await metrics())();
    return c.body(await register.metrics(), 200, { 'Content-Type': register.contentType });
  });
  app.get('/events', signedIn, async (c) =>
    streams.serve(c, await historyFeed(await source(), c.req.header('last-event-id'))),
  );
  app.use('/api/*', signedIn);
  app.get('/api/live', async (c) => streams.serve(c, tickFeed(await source())));
  app.route('/api', jobRoutes({ mesh, cache, search }));

  return {
    handle: getRequestListener(app.fetch),
    close: async () => {
      closing.abort();
      await opened?.mesh.close();
    },
  };
}
