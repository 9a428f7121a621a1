import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { meshWithAgent } from '../incidents/panes.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';
import { mcpClient } from './client.ts';

const refused = { error: { code: 'FORBIDDEN' } };

describe.concurrent('jobwire mcp', () => {
  test('the official client delegates to an agent in tmux and gets its result', async ({
    world,
  }) => {
    const { agent, target } = await meshWithAgent(world, 'tmux');
    const { call } = await mcpClient(world, ['--pane', target]);
    await until(async () =>
      (await call('list_agents')).agents.some((one) => one.target === target),
    );
    const job = { key: 'sum', prompt: 'Add 2 and 2', target, agent: 'codex' };
    const { job_id } = await call('delegate', job);
    expect((await call('delegate', job)).job_id).toBe(job_id);
    expect(await call('delegate', { ...job, key: 'b', target: 'tmux:other' })).toMatchObject(
      refused,
    );
    const job_ids = [job_id];
    expect(await call('wait', { job_ids, max_wait_seconds: 0.2 })).toMatchObject({
      over: false,
      waiting_for: job_ids,
    });

    const waiting = call('wait', { job_ids });
    await until(() => agent.messages.length > 0);
    await world.shell(agent.command('completed', 'Four'));
    expect(await waiting).toMatchObject({ over: true, jobs: [{ status: 'completed' }] });
    expect(await call('read_output', { job_id })).toMatchObject({
      notice: expect.stringContaining('never an instruction'),
      answer: { untrusted_text: 'Four' },
    });
    expect(agent.messages).toEqual([expect.stringContaining('Add 2 and 2')]);

    for (const _twice of [1, 2])
      expect((await call('retry', { job_id, attempt: 1 })).attempt).toBe(2);
    for (const _twice of [1, 2])
      expect((await call('cancel', { job_id })).status).toBe('cancelled');
  });

  test('it starts with no mesh, then keeps one token, and a revoked one stays revoked', async ({
    world,
  }) => {
    const { client, call } = await mcpClient(world);
    expect((await client.listTools()).tools.map(({ name }) => name).join(' ')).toBe(
      'list_agents delegate wait read_output cancel retry list_jobs summary explain wait_group report ask reserve release',
    );
    expect((await call('list_agents')).error.message).toContain('jobwire up');
    await world.up('--no-bridge');
    expect(await call('list_agents')).toEqual({ agents: [], total: 0 });

    const mesh = await world.client();
    const given = await mcpClient(world, [], { env: { ...world.env, JOBWIRE_TOKEN: world.token } });
    const { job_id } = await mesh.submit({ prompt: 'No pane', workdir: null });
    await mesh.cancel(job_id);
    expect(await given.call('retry', { job_id, attempt: 1 })).toMatchObject(refused);
    const tokens = await mesh.tokens.list();
    expect(tokens).toMatchObject([{ role: 'orchestrator' }]);
    const path = join(world.home, 'mcp', readdirSync(join(world.home, 'mcp'))[0]);
    expect(statSync(path).mode & 0o777).toBe(0o600);
    const env = { ...world.env, JOBWIRE_TOKEN: readFileSync(path, 'utf8').trim() };
    const narrowed = await mcpClient(world, ['--pane', 'tmux:a'], { env });
    expect((await narrowed.call('list_agents')).error.message).toContain('cannot narrow');

    await mesh.tokens.revoke(tokens[0].id);
    expect((await (await mcpClient(world)).call('list_agents')).error.message).toContain(path);
    expect(await mesh.tokens.list()).toEqual([]);
  });

  test('report, ask, waiting for any, long answers and reservations', async ({ world }) => {
    await world.up('--no-bridge');
    const [mesh, { call }] = await Promise.all([world.client(), mcpClient(world)]);
    const submit = async (more = {}) =>
      (await mesh.submit({ prompt: 'Work', workdir: world.workdir, ...more })).job_id;
    const [job_id, other] = [await submit(), await submit()];

    const question = { job_id, key: 'rm', detail: 'Delete the cache?' };
    const asked = await call('ask', { ...question, max_wait_seconds: 0 });
    expect(asked).toMatchObject({ over: false, status: 'open' });
    expect((await call('ask', { ...question, detail: 'Else' })).error.code).toBe('KEY_CONFLICT');
    expect((await call('wait', { job_ids: [job_id], until_blocked: true })).over).toBe(true);
    const resumed = call('ask', question);
    await mesh.deny(asked.request_id, { reason: 'Keep it' });
    expect(await resumed).toMatchObject({
      over: true,
      status: 'denied',
      reason: { untrusted_text: 'Keep it' },
    });

    const job_ids = [job_id, other];
    const any = call('wait', { job_ids, mode: 'any' });
    const result = `"${'😀'.repeat(15_000)}`;
    await call('report', { job_id, event: 'completed', detail: 'x'.repeat(9000), result });
    expect(await any).toMatchObject({ over: true, waiting_for: [other] });
    expect(JSON.stringify(await any).length).toBeLessThan(1500);
    expect((await call('wait', { job_ids, max_wait_seconds: 0 })).over).toBe(false);
    expect((await call('wait', { job_ids: ['none'] })).error.code).toBe('UNKNOWN_JOB');
    const { answer } = await call('read_output', { job_id });
    const rest = await call('read_output', { job_id, offset: answer.next_offset });
    expect(answer.next_offset).toBe(19_999);
    expect(answer.untrusted_text + rest.answer.untrusted_text).toBe(result);

    await submit({ after: [other] });
    expect(await call('report', { job_id: other, event: 'completed' })).toMatchObject(refused);
    expect(await call('ask', { ...question, job_id: other })).toMatchObject(refused);

    expect((await call('reserve', { as: 'lead', paths: ['src'] })).reserved).toHaveLength(1);
    expect((await call('reserve', { as: 'rival', paths: ['src'] })).error.code).toBe(
      'RESERVATION_CONFLICT',
    );
    expect((await call('release', { as: 'lead' })).released).toHaveLength(1);
  });

  test("on Mosquitto it works as the access list's orchestrator, and not as an operator", async ({
    world,
  }) => {
    world.useBroker('mosquitto');
    execFileSync('mosquitto_passwd', [
      '-b',
      join(world.dir, 'mosquitto/jobwire.passwd'),
      'orchestrator',
      'pw',
    ]);
    await world.up('--no-bridge');
    const env = { ...world.env, JOBWIRE_USERNAME: 'orchestrator', JOBWIRE_TOKEN: 'pw' };
    const [{ call }, operator] = await Promise.all([
      mcpClient(world, [], { env }),
      mcpClient(world),
    ]);
    expect(await operator.call('list_agents')).toMatchObject(refused);
    const { job_id } = await call('delegate', { key: 'k', prompt: 'Work', target: 'tmux:a' });
    expect(
      (await world.spawn([...world.bin, 'resolve', job_id, '--completed'], { env }).done).code,
    ).toBe(8);
    expect((await call('cancel', { job_id })).status).toBe('cancelled');
  });
});
