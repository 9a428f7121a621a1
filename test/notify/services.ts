import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import type { World } from '../support/world.ts';

type Answer = [status: number, body?: unknown, headers?: object];
export const SECRET = 's3cretToken';

/** Each service as its documents describe it: what it refuses, how it says "slow down", and whom a message would ping. */
const SERVICES = {
  ntfy: {
    path: `/${SECRET}`,
    textOf: (body) => `${body.title}\n${body.message}`,
    isValid: (body, { pathname }, _headers, raw) =>
      pathname === '/' &&
      /^[-\w]{1,64}$/.test(body.topic) &&
      Buffer.byteLength(body.message) <= 4096 &&
      Buffer.byteLength(raw) <= 8192,
    pings: () => false,
    busy: [429, { code: 42901 }],
  },
  slack: {
    path: `/services/T/B/${SECRET}`,
    textOf: (body) => body.text,
    isValid: (body) => body.text.length <= 40_000,
    pings: (body) => /<[!@#]/.test(body.text) || body.link_names,
    busy: [429, 'rate_limited', { 'retry-after': '3' }],
  },
  discord: {
    path: `/api/webhooks/1/${SECRET}`,
    textOf: (body) => body.content.replace(/\\(.)/g, '$1'),
    isValid: (body, { searchParams }, headers) =>
      body.content.length <= 2000 &&
      searchParams.get('wait') === 'true' &&
      headers['user-agent'].startsWith('DiscordBot ('),
    pings: (body) => body.allowed_mentions?.parse?.length !== 0,
    busy: [429, { retry_after: 3.0 }],
  },
  telegram: {
    path: `/bot1:${SECRET}/sendMessage?chat_id=-5`,
    textOf: (body) => body.text,
    isValid: (body) => body.chat_id === '-5' && body.text.length <= 4096 && !body.parse_mode,
    pings: (body) => /@\w/.test(body.text),
    busy: [429, { ok: false, parameters: { retry_after: 3 } }],
  },
  webhook: {
    path: `/hook?key=${SECRET}`,
    textOf: (body) => body.message,
    isValid: (body) => Array.isArray(body.jobs),
    pings: (body) => 'text' in body,
    busy: [503, '', { 'retry-after': '3' }],
  },
};
export const NAMES = Object.keys(SERVICES) as (keyof typeof SERVICES)[];

export async function mockService(world: World, name: keyof typeof SERVICES) {
  const { path, textOf, isValid, pings, busy } = SERVICES[name];
  const mock = {
    url: '',
    busy: busy as Answer,
    /** What it answers in place of taking a message. */
    trouble: undefined as Answer | 'hang up' | undefined,
    triesAtMs: [] as number[],
    taken: [] as { text: string; body: any; pings: boolean }[],
  };
  const server = createServer(async (request, response) => {
    const raw = await readText(request);
    const body = JSON.parse(raw);
    const { trouble } = mock;
    mock.triesAtMs.push(performance.now());
    if (trouble === 'hang up') return void request.socket.destroy();
    const valid = isValid(body, new URL(request.url ?? '', 'http://mock'), request.headers, raw);
    const [status, answer = '', headers] =
      trouble ?? (valid ? [200, 'ok'] : [400, 'invalid_payload']);
    if (status === 200) mock.taken.push({ text: textOf(body), body, pings: !!pings(body) });
    response
      .writeHead(status, { ...headers })
      .end(typeof answer === 'string' ? answer : JSON.stringify(answer));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  world.defer(() => server.close().closeAllConnections());
  mock.url = `${name === 'webhook' ? '' : `${name}+`}http://127.0.0.1:${(server.address() as any).port}${path}`;
  return mock;
}
