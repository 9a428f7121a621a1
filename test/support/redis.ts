import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { freePort, Running } from './processes.ts';

/** `npm run valkey` names another. */
export const SERVER = process.env.JOBWIRE_TEST_REDIS ?? 'redis-server';

/** A Redis process of the caller's own, which a test may signal. */
export async function startRedisServer(folder: string, settings: string[], port?: number) {
  const at = port ?? (await freePort());
  const argv = [SERVER, '--port', `${at}`, '--bind', '127.0.0.1', '--save', '', '--dir', folder];
  const server = await new Running([...argv, ...settings]).ready(/Ready to accept/);
  return { url: `redis://127.0.0.1:${at}`, port: at, server, stop: () => server.kill() };
}

/** From testcontainers where a Docker engine answers, else a `redis-server` process. */
export async function startRedis(folder: string, settings = ['--appendonly', 'yes']) {
  if (!inject('hasDocker') || SERVER !== 'redis-server')
    return startRedisServer(mkdtempSync(join(folder, 'redis-')), settings);
  const { GenericContainer, Wait } = await import('testcontainers');
  const container = await new GenericContainer('redis:7-alpine')
    .withCommand(['redis-server', ...settings])
    .withExposedPorts(6379)
    .withWaitStrategy(Wait.forLogMessage('Ready to accept'))
    .start();
  const url = `redis://${container.getHost()}:${container.getMappedPort(6379)}`;
  return { url, stop: () => container.stop() };
}
