import { join } from 'node:path';
import { Redis } from 'ioredis';
import { describe, expect } from 'vitest';
import { collect } from '../../client/team/team.ts';
import { SqliteFile } from '../../store/sqlite-file.ts';
import { until } from '../support/processes.ts';
import { STORES, test, type World } from '../support/world.ts';

/** Reaches into a store as a bad disk or a careless hand would. */
function insideOf(world: World) {
  const url = world.env.JOBWIRE_REDIS;
  const redis = url ? new Redis(url) : undefined;
  const file = url ? undefined : new SqliteFile(join(world.home, 'jobwire.db'));
  world.defer(() => [redis?.disconnect(), file?.close()]);
  return {
    async change(kind: string, id: string, edit: (json: string) => string) {
      const key = `jobwire:records2:${kind}`;
      if (redis) return redis.hset(key, id, edit(await redis.hget(key, id)));
      const json = edit(JSON.stringify(file.record(kind, id)));
      return file.run('UPDATE records SET json = ? WHERE kind = ? AND id = ?', json, kind, id);
    },
    journal: (json: string) =>
      redis
        ? redis.xadd('jobwire:journal2', '*', 'json', json)
        : file.run('INSERT INTO journal (json) VALUES (?)', json),
    prompt: (id: string) =>
      redis
        ? redis.hset(`jobwire:blobs:${id}`, 'prompt', '"cut')
        : file.run(`UPDATE blobs SET json = '"cut' WHERE job_id = ?`, id),
    history: (id: string) =>
      file?.run("UPDATE history SET json = '[{' WHERE job_id = ? AND revision = 1", id),
    kept: async () =>
      redis
        ? redis.hvals('jobwire:records2:damaged')
        : file.rows<any>("SELECT json FROM records WHERE kind = 'damaged'").map(({ json }) => json),
  };
}

const cut = (json: string) => json.slice(0, 40);
const without = (field: string) => (json: string) =>
  JSON.stringify({ ...JSON.parse(json), [field]: undefined });

describe.concurrent('a damaged record', () => {
  test.for(STORES)(
    'on %s is named and set aside, and all else goes on',
    async (store, { world }) => {
      await world.useStore(store);
      const first = await world.up('--no-bridge');
      const mesh = await world.client();
      const submit = (id, more = {}) =>
        mesh.submit({ id, prompt: 'Work', workdir: world.workdir, ...more });
      for (const id of ['cut', 'null', 'no-clocks', 'done', 'whole'])
        await submit(id, id === 'cut' ? { reserve: ['a'] } : {});
      await submit('follower', { after: ['cut'] });
      await submit('rival', { reserve: ['a'] });
      await world.emit('done', 'completed', { result: 'The answer' });
      for (const name of ['ada', 'bo']) await mesh.members.register(name);
      await first.kill();

      const inside = insideOf(world);
      await inside.change('job', 'cut', cut);
      await inside.change('job', 'null', () => 'null');
      await inside.change('job', 'no-clocks', without('elapsedMs'));
      await inside.change('job', 'done', without('options'));
      await inside.change('member', 'ada', cut);
      await inside.change('member', 'bo', () => '5');
      await inside.change('counters', 'counters', cut);
      await inside.journal('[{"type":"rep');
      await inside.prompt('whole');
      inside.history('whole');
      const second = await world.up('--no-bridge');

      const states = await until(() => collect(mesh.list()));
      expect(states.map(({ job_id, status, reason }) => `${job_id} ${status} ${reason}`)).toEqual([
        ...[
          'cut error damaged',
          'null error damaged',
          'no-clocks error damaged',
          'done completed null',
        ],
        ...['whole pending null', 'follower cancelled predecessor_failed', 'rival pending null'],
      ]);
      const name = store === 'redis' ? 'Redis at 127.0.0.1' : 'jobwire.db';
      const alerts = (await collect(mesh.alerts())).filter(({ kind }) => kind === 'damaged');
      expect(
        new Set(alerts.map(({ cause }: any) => (cause.what === 'job' ? cause.id : cause.what))),
      ).toEqual(new Set(['cut', 'null', 'no-clocks', 'done', 'member', 'counters', 'journal']));
      for (const { detail } of alerts)
        expect([detail, second.stderr]).toEqual([
          expect.stringContaining(name),
          expect.stringContaining(name),
        ]);
      expect(await inside.kept()).toHaveLength(7);
      expect((await mesh.output('done')).text).toBe('The answer');
      await expect(mesh.retry('cut')).rejects.toThrow('Submit it again');
      await expect(mesh.task('whole')).rejects.toThrow('the prompt of job whole is damaged');

      await world.emit('cut', 'completed', { detail: 'Late' });
      await world.emit('whole', 'completed');
      await world.reaches('whole', { status: 'completed' });
      expect((await world.history('cut')).at(-1)).toMatchObject({
        outcome: 'refused',
        report: { detail: 'Late' },
      });
      expect((await world.history('whole')).at(-1)).toMatchObject({ status: 'completed' });
      for (const command of [['report'], ['explain', 'cut']])
        expect((await world.cli(...command)).stdout).toMatch(/was\s+damaged/);
    },
  );

  test.for(STORES)('on %s that only a query meets is set aside then', async (store, { world }) => {
    await world.useStore(store);
    await world.up('--no-bridge', '--retention', '1ms');
    const cleared = await world.watch('jobwire/jobs/old/state');
    await world.emit('old', 'completed');
    await until(() => cleared.at(-1)?.$text === '');
    await insideOf(world).change('job', 'old', cut);
    expect(await world.state('old')).toMatchObject({
      status: 'completed',
      evidence: { kind: 'damaged' },
    });
    expect((await world.cli('export', 'all.jsonl')).code).toBe(0);
  });
});
