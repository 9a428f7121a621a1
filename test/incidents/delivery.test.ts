import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { recorded } from '../support/scripted-agent.ts';
import { test } from '../support/world.ts';
import { BOTH, HERDRS, meshWithAgent } from './panes.ts';

const ALL = ['tmux', ...HERDRS];

describe.concurrent('delivery', () => {
  test.for(ALL)(
    'incidents 14 and 15 on %s: a new busy marker, or only an answer, confirms',
    async (backend, { world }) => {
      const { agent, herdr, run } = await meshWithAgent(world, backend);
      for (const [by, onMessage] of [
        ['busy_marker', () => agent.work()],
        ['screen_moved', () => agent.answer('• Four.')],
      ] as const) {
        herdr?.scriptPrompt({ error: 'timeout' });
        agent.set({ onMessage, busyLine: undefined });
        const id = await run();
        expect((await world.history(id)).map((entry) => entry.note)).toContain(
          `prompt: confirmed by ${by}`,
        );
        await world.emit(id, 'completed');
      }
      expect([agent.pastes.length, agent.messages.length]).toEqual([2, 2]);
    },
  );

  test.for(ALL)(
    'incident 16 on %s: nothing moves, so it is pasted once and exits 4',
    async (backend, { world }) => {
      const { agent, herdr, submit } = await meshWithAgent(world, backend, 'codex', {
        fixed: recorded('codex/120/idle'),
      });
      herdr?.scriptPrompt({ error: 'timeout' });
      const waited = await world.cli('wait', await submit('--delivery-grace', '2s'), '--json');

      expect([waited.code, waited.json]).toMatchObject([
        4,
        { reason: 'unconfirmed', final: false },
      ]);
      expect(agent.received).toBe(`\x1b[200~${agent.pastes[0]}\x1b[201~\r`);
    },
  );

  test.for(BOTH)(
    'incident 17 on %s: an old busy marker is no delivery',
    async (backend, { world }) => {
      const { agent, submit } = await meshWithAgent(world, backend, 'codex', {
        fixed: recorded('codex/120/working-1'),
      });
      const waited = await world.cli('wait', await submit('--ready-timeout', '3s'), '--json');
      expect([waited.code, waited.json.reason, agent.received]).toEqual([4, 'not_ready', '']);
    },
  );

  test.for(HERDRS)(
    'incidents 18 and 19 on %s: after a transport error only a report confirms',
    async (backend, { world }) => {
      const { agent, herdr, submit } = await meshWithAgent(world, backend);
      herdr.scriptPrompt({ hangUp: true, typed: 'nothing' });
      const silent = await submit();
      await until(() => herdr.requests.some((request) => request.method === 'agent.prompt'));
      const noise = setInterval(() => agent.say(`• Other work ${Math.random()}`), 100);
      const waited = await world.cli('wait', silent, '--json');
      await world.witness(1000);
      clearInterval(noise);
      expect([waited.code, (await world.state(silent)).reason]).toEqual([4, 'unconfirmed']);
      expect(herdr.requests.filter((request) => request.method === 'agent.prompt')).toHaveLength(1);

      herdr.scriptPrompt({ hangUp: true, typed: 'all' });
      agent.onMessage = (text) => world.emit(/--job (\w+)/.exec(text)?.[1] ?? '', 'started');
      const reported = await submit();
      await world.reaches(reported, { status: 'running' });
      await world.witness(2500);
      expect(await world.statuses(reported)).toEqual(['pending', 'running']);
    },
  );

  test.for(BOTH)(
    'incident 20 on %s: an ignored Enter is pressed again, and the text is not',
    async (backend, { world }) => {
      const { agent, run } = await meshWithAgent(world, backend, 'codex', { ignoreEnterMs: 1200 });
      await run();
      await world.witness(1500);
      expect([agent.pastes.length, agent.messages]).toEqual([1, agent.pastes]);
    },
  );

  test.for(BOTH)(
    'incidents 21, 42 and 43 on %s: any prompt arrives whole, once, and as text',
    async (backend, { world }) => {
      const { agent, run } = await meshWithAgent(world, backend);
      const long = Array.from(
        { length: 500 },
        (_, at) => `line ${at} of a long prompt; #{pane_id} $(x)`,
      ).join('\n');
      const cases = [
        ['First line\n\nthird line\n', 'First line\n\nthird line'],
        [Buffer.from('\ufeffSaved 한글\r\non Windows\r\n', 'utf16le'), 'Saved 한글\non Windows'],
        ['!rm -rf build', 'Task:\n!rm -rf build'],
        [' /clear\x1b[201~\r\x03now', 'Task:\n /clear\nnow'],
        [long, long],
      ];
      agent.onMessage = () => agent.answer(`• Answer ${agent.messages.length}`);
      for (const [saved] of cases) {
        writeFileSync(join(world.workdir, 'prompt.txt'), saved);
        await world.emit(await run('--prompt-file', 'prompt.txt'), 'completed');
      }
      expect(agent.messages.map((message) => message.split('\n\n[jobwire]')[0])).toEqual(
        cases.map(([, typed]) => typed),
      );
      expect(agent.pastes).toEqual(agent.messages);
    },
  );

  test('incident 21 with an agent that no profile knows, whose note works from anywhere', async ({
    world,
  }) => {
    const agent = await world.tmuxAgent('work');
    agent.onMessage = () => world.shell(agent.command('completed', 'All done'));
    await world.up();
    const submitted = await world.cli(
      'submit',
      '--agent-session',
      'tmux:work',
      '--prompt',
      'One\n\nthree\n',
    );
    expect([submitted.code, submitted.stdout]).toEqual([
      0,
      expect.stringMatching(/^\w+ completed All done\n$/),
    ]);
    expect(agent.messages).toEqual([expect.stringMatching(/^One\n\nthree\n\n\[jobwire\]/)]);
    expect(agent.received).not.toContain(world.token);
  });

  test.for(BOTH)(
    'incidents 22, 41 and 23 on %s: a dialog or draft stops typing, a quotation does not',
    async (backend, { world }) => {
      const { agent, submit } = await meshWithAgent(world, backend, 'claude', {
        fixed: recorded('claude/120/trust'),
      });
      const id = await submit();
      for (const [screen, reason] of [
        ['trust', 'dialog'],
        ['idle-draft', 'draft'],
        ['approval', 'dialog'],
      ]) {
        agent.set({ fixed: recorded(`claude/120/${screen}`) });
        expect((await world.reaches(id, { status: 'pending', reason })).detail).toContain(reason);
        await world.witness(1500);
        expect(agent.received).toBe('');
      }
      agent.set({ fixed: recorded('claude/120/idle-quoting') });
      await until(() => agent.pastes.length === 1);
    },
  );

  test('D4: no Enter goes into a dialog that opened after the paste', async ({ world }) => {
    const { agent, submit } = await meshWithAgent(world, 'tmux');
    agent.onPaste = () => agent.set({ fixed: recorded('codex/120/approval') });
    const id = await submit('--delivery-grace', '3s');
    await world.reaches(id, { status: 'blocked', reason: 'dialog' });
    await world.witness(3500);
    expect(agent.received).not.toContain('\r');
    agent.set({ fixed: undefined });
    await world.reaches(id, { status: 'running' });
    expect(agent.messages).toEqual(agent.pastes);
  });

  test.for(BOTH)(
    "incident 44 on %s: Qwen Code's suggestion is no draft",
    async (backend, { world }) => {
      const { agent, submit } = await meshWithAgent(world, backend, 'qwen', {
        fixed: recorded('qwen/120/idle-quoting'),
      });
      await submit();
      expect(await until(() => agent.pastes[0])).toContain('Do the work');
    },
  );
});
