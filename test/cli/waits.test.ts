import { describe, expect } from 'vitest';
import { connect } from '../../index.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';

const watchQueries = (world) =>
  world.watch('jobwire/queries/status/+', { username: 'x', password: world.token });

describe.concurrent('what a wait asks', () => {
  test('nothing, while the retained state tells it all', async ({ world }) => {
    await world.up('--no-bridge');
    const asked = await watchQueries(world);
    const mesh = await world.client();
    const { job_id } = await mesh.submit({ prompt: 'x', workdir: null });
    const seen = [];
    const waiting = mesh.wait(job_id, { onState: (state) => seen.push(state) });
    await until(() => seen.length > 0);
    await world.emit(job_id, 'completed');
    expect([(await waiting).status, asked]).toEqual(['completed', []]);
  });

  test('one question at a time, however often a mesh that cannot answer drops it', async ({
    world,
  }) => {
    await world.broker();
    const asked = await watchQueries(world);
    const proxy = await world.proxy();
    const mesh = await connect({ url: `mqtt://127.0.0.1:${proxy.port}`, home: world.home });
    world.defer(() => mesh.close());
    mesh.wait('unanswered').catch(() => {});
    for (let count = 1; count <= 5; count++) {
      await until(() => asked.length >= count);
      proxy.cut();
      proxy.open = true;
    }
    expect(new Set(asked.map(({ request_id }) => request_id)).size).toBe(1);
  });
});
