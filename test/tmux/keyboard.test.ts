import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { BOTH, meshWithAgent } from '../incidents/panes.ts';
import { until } from '../support/processes.ts';
import { recorded } from '../support/scripted-agent.ts';
import { test } from '../support/world.ts';

describe.concurrent('a person at the keyboard, or none', () => {
  test.for(BOTH)(
    "on %s cancel interrupts the holder's turn, and nobody else's",
    async (backend, { world }) => {
      const { agent, run, submit } = await meshWithAgent(world, backend);
      const first = await run();
      const [queued, last] = [await submit(), await submit()];
      await world.reaches(last, { reason: 'queued' });
      await world.cli('cancel', queued);
      await world.witness(1000);
      expect(agent.interrupts).toBe(0);

      await world.cli('cancel', first);
      await world.reaches(last, { status: 'running' });
      await world.cli('cancel', last, '--no-interrupt');
      await world.witness(1000);
      expect([agent.interrupts, agent.messages.length]).toEqual([1, 2]);
    },
  );

  test('retry types the prompt again as attempt 2, after the interrupt of attempt 1', async ({
    world,
  }) => {
    const { agent, run } = await meshWithAgent(world, 'tmux');
    const id = await run();
    const stale = agent.command('completed');
    const mesh = await world.client();
    await Promise.all([mesh.cancel(id), mesh.retry(id)]);
    await until(() => agent.messages.length === 2);
    await world.shell(stale);
    expect((await world.cli('retry', id)).code).toBe(8);
    await world.shell(agent.command('error'));
    expect([
      (await world.cli('wait', id)).code,
      (await world.state(id)).attempt,
      agent.interrupts,
    ]).toEqual([1, 2, 1]);
  });

  test('hold stops typing and the clocks, across a restart, until resume', async ({ world }) => {
    const { up, agent, submit } = await meshWithAgent(world, 'tmux');
    expect((await world.cli('hold', 'tmux:work:0.0')).code).toBe(0);
    await up.kill('SIGTERM');
    await world.up();
    const id = await submit('--ready-timeout', '3s');
    await world.reaches(id, { held: true, reason: 'held' });
    await world.witness(3500);
    expect(agent.received).toBe('');
    expect((await world.cli('agent', 'list')).stdout).toMatch(
      /tmux:work +codex +idle +no \(held\)/,
    );

    await world.cli('resume', 'tmux:work');
    await world.reaches(id, { status: 'running', held: false });
    expect((await world.cli('hold', 'tmux:nowhere')).code).toBe(8);
  });

  test.for(BOTH)(
    'on %s --fresh comes first, and --nudge reminds once',
    async (backend, { world }) => {
      const { agent, submit } = await meshWithAgent(world, backend);
      agent.onMessage = () => agent.answer(`• Answer ${agent.messages.length}`);
      const id = await submit('--fresh', '--nudge', '--idle-timeout', '4s');
      await world.reaches(id, { status: 'timed_out' });
      expect(agent.messages.map((message) => message.slice(0, 8))).toEqual([
        '/clear',
        'Do the w',
        'Reminder',
      ]);
      await world.shell(agent.command('completed'));
      expect((await world.cli('wait', id)).code).toBe(0);
    },
  );

  test("the kind is detected, inspect says why, and a user's profile applies at once", async ({
    world,
  }) => {
    const { agent } = await meshWithAgent(world, 'tmux', 'codex', {
      fixed: recorded('codex/120/approval'),
    });
    const inspect = async (...more: string[]) =>
      (await world.cli('bridge', 'inspect', 'tmux:work', '--json', ...more)).json;
    expect(await inspect()).toMatchObject({
      kind: 'codex',
      condition: 'dialog',
      ready: false,
      kind_why: expect.stringMatching(/title|screen|bottom/),
    });

    agent.set({ fixed: undefined, transcript: ['• Compacting'] });
    await until(async () => (await world.cli('agent', 'list', '--json')).json.ready);
    mkdirSync(join(world.home, 'profiles'));
    writeFileSync(
      join(world.home, 'profiles/codex.json'),
      '{"rules":{"mine":{"state":"busy","in":"status","match":"Compacting"}}}',
    );
    writeFileSync(join(world.home, 'profiles/broken.json'), '{');
    const seen = await until(async () =>
      (await inspect()).condition === 'busy' ? inspect() : undefined,
    );
    expect([seen.matches[0].rule, seen.profile_problems]).toEqual([
      expect.stringContaining('mine'),
      [expect.stringContaining('broken.json')],
    ]);
    expect((await inspect('--tmux-socket', world.tmuxSocket, '--agent', 'codex')).condition).toBe(
      'busy',
    );
  });
});
