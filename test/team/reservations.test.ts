import { once } from 'node:events';
import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { connect as connectMesh } from '../../index.ts';
import { overlapOf } from '../../protocol/scopes.ts';
import { presenceOf } from '../../registry/rules/presence.ts';
import { freePort, until } from '../support/processes.ts';
import { startRedisServer } from '../support/redis.ts';
import { test, type World } from '../support/world.ts';

const git = (world: World, cwd: string, ...words: string[]) =>
  world.spawn(['git', '-c', 'user.name=t', '-c', 'user.email=t@example.invalid', ...words], { cwd })
    .done;

describe.concurrent('reservations and presence', () => {
  test.for([
    [15 * 60_000 - 1, 'active'],
    [15 * 60_000, 'stale'],
    [30 * 60_000 - 1, 'stale'],
    [30 * 60_000, 'evicted'],
  ] as const)('after %i ms an agent is %s', ([ageMs, presence]) => {
    expect(
      presenceOf({ seenAtMs: 5 } as any, { staleMs: 15 * 60_000, evictMs: 30 * 60_000 }, 5 + ageMs),
    ).toBe(presence);
  });

  test('an active owner is never displaced, and a stale one only on request, and is told', async ({
    world,
  }) => {
    await git(world, world.workdir, 'init');
    const agent = await world.tmuxAgent('work');
    const up = await world.up('--stale-after', '2s');
    const liveness = await world.watch('jobwire/agents/quiet/liveness');
    const mesh = await world.client();
    const reserve = (as: string, paths: string[], more = {}) =>
      mesh.reservations.reserve(paths, { as, cwd: world.workdir, ...more }).then(
        () => 'granted',
        (error) => error.code,
      );
    await world.cli('agent', 'register', 'paned', '--session', 'tmux:work');
    await reserve('paned', ['docs']);
    await reserve('brief', ['tmp'], { ttlMs: 500 });
    await reserve('quiet', ['src']);
    expect(await reserve('other', ['free', 'src/a.ts'], { takeoverStale: true })).toBe(
      'RESERVATION_CONFLICT',
    );

    await until(() => liveness.some(({ presence }) => presence === 'stale'));
    await up.kill();
    await world.up('--stale-after', '2s');
    await until(async () => (await mesh.agents()).find(({ name }) => name === 'paned')?.pane);
    expect((await mesh.reservations.list()).map(({ scope }) => scope.path)).toEqual([
      'docs',
      'src',
    ]);
    const asked = await world.cli('reserve', 'src/*.ts', '--as', 'other', '--json');
    expect([asked.code, asked.json.error.code]).toEqual([8, 'RESERVATION_STALE_FOUND']);
    expect(await reserve('other', ['docs/a.md', 'src'], { takeoverStale: true })).toBe(
      'RESERVATION_CONFLICT',
    );
    expect(
      (await world.cli('reserve', 'src/*.ts', 'tmp', '--as', 'other', '--takeover-stale')).code,
    ).toBe(0);

    const [told] = (await world.cli('inbox', '--as', 'quiet', '--json')).jsonLines;
    expect(told).toMatchObject({
      schema_version: 1,
      type: 'incursion',
      from: 'other',
      data: { scope: { path: 'src' } },
    });
    const release = async (as: string, path: string) =>
      (await world.cli('release', path, '--as', as, '--json')).jsonLines[0].error?.code;
    expect([
      await release('quiet', 'tmp'),
      await release('other', 'tmp'),
      await release('other', 'tmp'),
    ]).toEqual(['RELEASE_FORBIDDEN', undefined, 'RESERVATION_NOT_FOUND']);
    await agent.exit();
    await until(
      async () =>
        (await mesh.agents()).find(({ name }) => name === 'paned')?.presence === 'evicted',
    );
  });

  test('signals wait in an inbox, across a restart, until their recipient acknowledges them', async ({
    world,
  }) => {
    const up = await world.up('--no-bridge');
    const send = () =>
      world.cli(
        'send',
        'bo',
        '--as',
        'al',
        '--type',
        'handoff',
        '--detail',
        'Yours',
        '--data',
        '[1]',
        '--json',
      );
    expect((await send()).json.error.code).toBe('AGENT_NOT_FOUND');
    await world.cli('agent', 'register', 'bo');
    const { json: sent } = await send();
    await up.kill();
    await world.up('--no-bridge');

    expect((await world.cli('inbox', '--as', 'bo', '--json')).jsonLines).toEqual([sent]);
    expect([
      (await world.cli('ack', sent.signal_id, '--as', 'al')).code,
      (await world.cli('ack', sent.signal_id, '--as', 'bo')).code,
    ]).toEqual([8, 0]);
    expect(await (await world.client()).signals.inbox('bo')).toEqual([]);
  });

  test("as a pre-commit hook it stops a commit in another worktree, and not the owner's", async ({
    world,
  }) => {
    const other = join(world.dir, 'other');
    for (const words of [
      ['init'],
      ['commit', '--allow-empty', '-m', 'first'],
      ['worktree', 'add', other],
    ])
      await git(world, world.workdir, ...words);
    const hook = join(world.workdir, '.git/hooks/pre-commit');
    writeFileSync(hook, `#!/bin/sh\nexec '${world.bin.join("' '")}' reservations check --staged\n`);
    chmodSync(hook, 0o755);
    await world.up('--no-bridge');
    await world.cli('reserve', 'src/**/*.ts', '--as', 'al');
    mkdirSync(join(other, 'src'));
    const commit = async (file: string) => {
      writeFileSync(join(other, file), '');
      await git(world, other, 'add', file);
      return git(world, other, 'commit', '-m', file);
    };

    expect((await commit('src/notes.md')).code).toBe(0);
    expect(await commit('src/a.ts')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('src/a.ts (al has src/**/*.ts)'),
    });
    world.env.JOBWIRE_AGENT = 'al';
    expect((await commit('src/a.ts')).code).toBe(0);
  });

  test('incident 38: a job waits for its paths, and a release that fails is done after the crash', async ({
    world,
  }) => {
    await git(world, world.workdir, 'init');
    const redis = await startRedisServer(world.dir, ['--appendonly', 'yes']);
    world.defer(redis.stop);
    let failures = 0;
    let failing = false;
    const proxy = createServer((near) => {
      const far = connect(redis.port, '127.0.0.1');
      for (const socket of [near, far])
        socket.on('error', () => {}).on('close', () => [near.destroy(), far.destroy()]);
      far.pipe(near);
      near.on('data', (chunk) =>
        failing &&
        /records\d*:reservation/.test(String(chunk)) &&
        chunk.includes('HDEL') &&
        ++failures
          ? near.destroy()
          : far.write(chunk),
      );
    }).listen(await freePort(), '127.0.0.1');
    await once(proxy, 'listening');
    world.defer(() => proxy.close());
    const up = await world.up(
      '--no-bridge',
      '--redis',
      `redis://127.0.0.1:${(proxy.address() as any).port}`,
    );
    const first = await world.submit('--reserve', 'src');
    const second = await world.submit('--reserve', 'src/a.ts', '--reserve', 'docs');
    const third = await world.submit('--reserve', 'docs');
    await world.reaches(second, {
      reason: 'reserving',
      detail: `src is reserved by job ${first}.`,
    });
    await world.reaches(third, { reason: 'reserving' });

    failing = true;
    expect((await world.emit(first, 'completed')).via).toBe('mesh');
    await until(() => failures > 1);
    await up.kill();
    await world.up('--no-bridge', '--redis', redis.url);

    await world.reaches(second, { status: 'pending', reason: null });
    expect(
      (await world.cli('reservations', '--json')).jsonLines.map(({ job_id }) => job_id),
    ).toEqual([second, second]);
    expect(
      (await world.history(first)).filter(({ final }) => final).map(({ status }) => status),
    ).toEqual(['completed']);
  });
});

test('fifty processes race for overlapping paths, and no two grants overlap', async ({ world }) => {
  await git(world, world.workdir, 'init');
  await world.up('--no-bridge');
  const pool = [
    'a',
    'a/b',
    'a/*.ts',
    'a/b/c.ts',
    'b/x',
    'b/*',
    'c/**',
    'c/d',
    'd/1',
    'd/2',
    'e/f/g',
    'e/?/g',
    'f',
  ];
  const wishes = Array.from({ length: 50 }, (_, at) => [
    pool[at % pool.length],
    pool[(at * 5 + 3) % pool.length],
  ]);
  const refusals = new Set<string>();
  const race = wishes.map(async (paths, at) => {
    const mesh = await connectMesh({ url: world.url, home: world.home });
    world.defer(() => mesh.close());
    const options = { as: `agent${at}`, cwd: world.workdir };
    return mesh.reservations.reserve(paths, options).catch(({ code }) => refusals.add(code) && []);
  });
  const grants = (await Promise.all(race)).flat();

  expect(refusals).toEqual(new Set(['RESERVATION_CONFLICT']));
  expect(new Set(grants.map(({ owner }) => owner)).size).toBeGreaterThan(1);
  expect(
    grants.filter((a) => grants.some((b) => a.owner !== b.owner && overlapOf(a.scope, b.scope))),
  ).toEqual([]);
  expect((await world.cli('reservations', '--json')).jsonLines).toHaveLength(grants.length);
});
