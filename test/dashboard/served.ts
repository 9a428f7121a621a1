import { execFileSync } from 'node:child_process';
import { request } from 'node:http';
import { createParser } from 'eventsource-parser';
import { chromium } from 'playwright-core';
import type { World } from '../support/world.ts';

export async function serve(world: World, ...args: string[]) {
  const up = await world.up('--no-bridge', ...args);
  return { up, base: /dashboard at (\S+)/.exec(up.stdout)?.[1] ?? '' };
}

export function bearer(token: string) {
  return { authorization: `Bearer ${token}` };
}

/** Unlike fetch, this sends any Host. */
export function statusOf(url: string, headers = {}, method = 'GET') {
  return new Promise((resolve, reject) => {
    request(url, { headers, method, agent: false }, (response) => {
      resolve(response.statusCode);
      response.destroy();
    })
      .on('error', reject)
      .end();
  });
}

/** Gives a list that grows by every event. */
export async function readEvents(world: World, base: string, lastId?: string) {
  const stop = new AbortController();
  const headers = { ...bearer(world.token), ...(lastId && { 'last-event-id': lastId }) };
  const { body } = await fetch(`${base}/events`, { headers, signal: stop.signal });
  const events: any[] = [];
  const parser = createParser({
    onEvent: ({ id, event, data }) => events.push({ id, event, ...JSON.parse(data) }),
  });
  const ended = body
    ?.pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (text) => parser.feed(text) }))
    .catch(() => {});
  world.defer(() => stop.abort());
  return { events, ended };
}

export function launchChromium() {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium']).toString().trim();
  return chromium.launch({ executablePath });
}
