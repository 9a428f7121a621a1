import { existsSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { openSession } from '../../client/session.ts';
import { writeToSpool } from '../../client/spool/spool.ts';
import { newToken } from '../../protocol/credentials.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';

async function orchestrator(world, ...flags) {
  const made = await world.cli('token', 'create', '--role', 'orchestrator', ...flags);
  const session = await openSession({ url: world.url, token: made.stdout.trim() });
  world.defer(() => session.connection.close());
  const send = (name, body, origin = {}) =>
    session.requests.command(name, body, { origin }).then(
      () => 'done',
      (error) => error.code,
    );
  return {
    session,
    send,
    submit: (body, origin = {}) => send('submit', { prompt: 'p', ...body }, origin),
  };
}

describe.concurrent('the broker holds an orchestrator', () => {
  test('to plain jobs in its panes', async ({ world }) => {
    await world.up('--no-bridge');
    const mesh = await world.client();
    const [free, limited] = await Promise.all([
      orchestrator(world),
      orchestrator(world, '--pane', 'tmux:a'),
    ]);
    const target = 'tmux:a';
    const { id, digest } = newToken();
    for (const [body, origin] of [
      [{}],
      [{ target, run: { argv: ['true'], format: 'text' } }],
      [{ target, loop: { reviewer_target: 'tmux:b' } }],
      [{ target, workdir: world.workdir }],
      [{ target }, { credential: { id, digest } }],
      [{ target }, { job_id: 'loop.w2' }],
    ]) {
      for (const who of [free, limited])
        expect(await who.submit(body, origin), JSON.stringify([body, origin])).toBe('FORBIDDEN');
    }

    const job = async (more) =>
      (await mesh.submit({ prompt: 'p', agentSession: target, ...more })).job_id;
    const [own, awaited, elsewhere] = [
      await job({}),
      await job({}),
      await job({ agentSession: 'tmux:b' }),
    ];
    await job({ agentSession: 'tmux:b', after: [awaited] });
    const loop = await job({ type: 'loop', reviewerSession: 'tmux:b' });
    const pooled = await job({ agentSession: undefined, role: 'coder' });
    for (const [body, origin] of [
      [{ target: 'tmux:b' }],
      [{ target: 'far/tmux:a' }],
      [{ target }, { host: 'far' }],
      [{ role: 'coder' }],
      [{ target, role: 'coder' }],
      [{ target, after: [elsewhere] }],
    ]) {
      expect([await limited.submit(body, origin), await free.submit(body, origin)]).toEqual([
        'FORBIDDEN',
        'done',
      ]);
    }
    for (const job_id of [elsewhere, awaited, loop, `${loop}.w1`, pooled]) {
      await mesh.status(job_id);
      for (const name of ['cancel', 'retry'])
        expect(await limited.send(name, { job_id })).toBe('FORBIDDEN');
    }
    expect(await limited.send('retry', { job_id: own, automatic: { attempt: 1, why: '' } })).toBe(
      'FORBIDDEN',
    );
    const report = (job_id) =>
      limited.session.connection.publish(`jobwire/jobs/${job_id}/events`, '{"event":"progress"}');
    await expect(report(elsewhere)).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await report(own);
    expect(await limited.submit({ target, after: [own] })).toBe('done');
    for (const name of ['cancel', 'retry'])
      expect(await limited.send(name, { job_id: own })).toBe('done');
    expect(await free.send('cancel', { job_id: elsewhere })).toBe('done');
    expect((await world.cli('token', 'create', '--role', 'watcher', '--pane', target)).code).toBe(
      64,
    );
  });

  test("off a sealed job, whose spooled result outlives the orchestrator's wait", async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const [mesh, { session }] = await Promise.all([world.client(), orchestrator(world)]);
    const { job_id } = await mesh.submit({ prompt: 'p', workdir: world.workdir });
    await mesh.submit({ prompt: 'p', workdir: null, after: [job_id] });
    const rejected = await world.watch('jobwire/rejected');
    const path = writeToSpool(world.workdir, job_id, 'r1', '{"event":"completed","id":"r1"}');
    const waiting = session.waiting.until(job_id, (state) => state.final, {});
    await until(() => rejected.length > 1);
    expect([existsSync(path), (await mesh.status(job_id)).status]).toEqual([true, 'pending']);
    await mesh.wait(job_id);
    expect((await waiting).status).toBe('completed');
  });
});
