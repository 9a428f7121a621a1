import { mkdirSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Redis } from 'ioredis';
import { vi } from 'vitest';
import { runExport } from '../../cli/commands/export.ts';
import { type ImportFlags, runImport } from '../../cli/commands/import.ts';
import { Tally } from '../../store/backup/format.ts';
import { openRedisStore } from '../../store/redis.ts';
import { openSqliteStore } from '../../store/sqlite.ts';
import { STEPS } from '../../store/upgrades/steps.ts';
import { startRedisServer } from '../support/redis.ts';
import type { World } from '../support/world.ts';

export const FIXTURES = fileURLToPath(new URL('../fixtures/stores/1', import.meta.url));
export const SAMPLE_EXPORT = join(FIXTURES, 'export.jsonl');

export async function redisOf(world: World) {
  const { url, stop } = await startRedisServer(mkdtempSync(join(world.dir, 'redis-')), []);
  const redis = new Redis(url);
  world.defer(() => [redis.disconnect(), stop()][1]);
  return { url, redis };
}

/** The store that the world's commands use. */
export async function storeOf(world: World) {
  mkdirSync(world.home, { recursive: true });
  const url = world.env.JOBWIRE_REDIS;
  return url ? openRedisStore({ url }, 'jobwire') : openSqliteStore(join(world.home, 'jobwire.db'));
}

/** A command's action in this process, where starting the built command would prove no more. */
async function inProcess(world: World, run: () => Promise<void>) {
  for (const name of ['JOBWIRE_HOME', 'JOBWIRE_REDIS', 'JOBWIRE_PREFIX'])
    vi.stubEnv(name, world.env[name]);
  const muted = [process.stdout, process.stderr].map((to) =>
    vi.spyOn(to, 'write').mockReturnValue(true),
  );
  await run().finally(() => {
    for (const spy of muted) spy.mockRestore();
    vi.unstubAllEnvs();
  });
}

export function importInto(world: World, file: string, flags: ImportFlags = {}) {
  return inProcess(world, () => runImport(file, flags));
}

export async function exportOf(world: World, file = join(world.workdir, 'mesh.jsonl')) {
  await inProcess(world, () => runExport(file, {}));
  return readFileSync(file, 'utf8');
}

/** The built command, which can write no file past this size. */
export function withFileLimit(world: World, kib: number, ...args: string[]) {
  return world.spawn(['bash', '-c', `ulimit -f ${kib}; exec "$@"`, 'bash', ...world.bin, ...args])
    .done;
}

export function linesOf(text: string) {
  return text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

/** What two exports of the same data have in common. */
export function contentOf(text: string) {
  const [{ identity, store_format }, ...stored] = linesOf(text).slice(0, -1);
  const upgraded = (record, step) => JSON.parse(JSON.stringify({ ...record, value: step(record) }));
  const steps = STEPS.slice(store_format - 1);
  const items = stored.map((item) =>
    item.type === 'record' ? steps.reduce(upgraded, item) : item,
  );
  const ordered = ({ type }: any) => type === 'history' || type === 'journal';
  const keyOf = ({ kind, id, jobId, name }: any) => JSON.stringify([kind, id, jobId, name]);
  const others = items.filter((item) => !ordered(item));
  return {
    identity,
    ordered: items.filter(ordered),
    others: others.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1)),
  };
}

/** An export of a header and items. */
export function sealed(lines: any[]) {
  const tally = new Tally();
  const texts = lines.map((line) => tally.add(line));
  return `${[...texts, JSON.stringify(tally.trailer())].join('\n')}\n`;
}
