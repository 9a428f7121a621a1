import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';
import { STARTED_KINDS } from './agents.ts';
import { report } from './bridged-agent.ts';
import type { Reply, Turn } from './mock-model.ts';
import { meshFor } from './started-agent.ts';

const SLOW_MS = 150_000;
const ends = async (world, id) =>
  (await world.client()).wait(id, { signal: AbortSignal.timeout(SLOW_MS) });

describe.each(STARTED_KINDS)('%s, started by jobwire', (kind) => {
  test.for(['in a pane', 'headless'])(
    '%s: is killed in mid-turn, resumes its conversation and finishes',
    async (way, { world }) => {
      const inPane = way === 'in a pane';
      const script = (turn: Turn): Reply => {
        const isAgain = turn.prompt.includes('cause: crash');
        if (turn.toolResults.length > 0)
          return isAgain ? { text: 'Resumed and done' } : { stall: true };
        if (inPane) return report(turn, isAgain ? 'completed' : 'started', 'Resumed and done');
        return { shell: 'echo step' };
      };
      // In a pane it may run nothing unasked but what jobwire allows for this launch.
      const { model, crew, settings } = await meshFor(world, kind, script, { allowShell: !inPane });
      const before = settings();
      const id = await world.submit(
        '--start',
        kind,
        ...(inPane ? [] : ['--headless']),
        '--prompt',
        'Paint the shed',
      );
      await until(
        async () =>
          model.turns.some(({ toolResults }) => toolResults.length > 0) ||
          (await world.state(id)).final,
        SLOW_MS,
      );
      // The agent alone, and not the script or the runner that jobwire has around it.
      for (const { pid, command } of crew.processes())
        if (!/launch\.sh|jobwire\.cjs runner|watchdog/.test(command)) crew.kill(pid);

      const state = await ends(world, id);
      const story = (await world.history(id)).map(({ note, screen }) => [note, screen].join(' '));
      expect(state, story.join('\n')).toMatchObject({
        status: 'completed',
        attempt: 2,
        cause: 'crash',
        detail: 'Resumed and done',
      });
      const resumed = model.turns.find(({ prompt }) => prompt.includes('cause: crash'));
      expect(resumed?.prompt).toContain('Carry on');
      expect([...(resumed?.earlier ?? []), resumed?.prompt].join()).toContain('Paint the shed');
      if (inPane)
        expect(
          (await world.history(id)).filter(({ report }) => report?.hook === 'prompt'),
        ).toHaveLength(2);
      await crew.allGone();
      expect(
        settings().map((text) => text?.includes('jobwire') || text?.includes('/project')),
      ).toEqual(before.map((text) => (text === null ? undefined : false)));
    },
  );

  test.skipIf(kind === 'codex')(
    'still asks before a command that the user has not allowed',
    async ({ world }) => {
      const { agent } = await meshFor(world, kind, () => ({ shell: 'touch made; rm -f made' }));
      const id = await world.submit('--start', kind, '--prompt', 'Paint the shed');
      await until(async () => (await world.state(id)).status === 'blocked', SLOW_MS);
      await world.cli('resolve', id, '--completed');
      expect(existsSync(join(agent.workdir, 'made'))).toBe(false);
    },
  );

  test('completes at the end of its turn, by the hooks of that launch', async ({ world }) => {
    await meshFor(world, kind, () => ({ text: 'It is green' }));
    const id = await world.submit(
      '--start',
      kind,
      '--complete-on',
      'turn-end',
      '--prompt',
      'Paint the shed',
    );
    expect(await ends(world, id)).toMatchObject({
      status: 'completed',
      reason: 'turn_end',
      detail: 'It is green',
    });
  });
});

test.for(['gemini', 'qwen', 'opencode'] as const)(
  '%s does a job over ACP, and its request outlives it',
  async (kind, { world }) => {
    const script = ({ toolResults }: Turn): Reply =>
      toolResults.length > 0 ? { text: 'It is green' } : { shell: 'echo green | tee shed' };
    const { agent, crew } = await meshFor(world, kind, script, { format: 'acp', trusted: true });
    const id = await world.submit('--start', kind, '--prompt', 'Paint the shed');
    const [request] = await until(
      async () => (await world.state(id)).approvals.length > 0 && (await world.state(id)).approvals,
      SLOW_MS,
    );
    expect(request.detail).toContain('tee shed');
    for (const { pid } of crew.processes()) crew.kill(pid);
    await until(
      async () => (await world.history(id)).filter(({ report }) => report?.ask).length === 2,
      SLOW_MS,
    );
    await world.cli('approve', request.request_id);
    expect(await ends(world, id)).toMatchObject({
      status: 'completed',
      attempt: 2,
      detail: 'It is green',
      approvals: [{ status: 'allowed' }],
    });
    expect(readFileSync(join(agent.workdir, 'shed'), 'utf8')).toBe('green\n');
  },
);

test.for(['claude', 'codex', 'gemini', 'qwen'] as const)(
  '%s that is not signed in shows its screen',
  async (kind, { world }) => {
    const env = {
      HOME: world.dir,
      ANTHROPIC_API_KEY: '',
      GEMINI_API_KEY: '',
      OPENAI_API_KEY: '',
      GOOGLE_GEMINI_BASE_URL: '',
      OPENAI_BASE_URL: '',
      OPENAI_MODEL: '',
    };
    const { crew } = await meshFor(world, kind, () => ({ text: '' }), { env });
    const done = await world.cli('submit', '--start', kind, '--prompt', 'Paint the shed');
    expect([done.stdout, done.stderr]).toEqual([
      expect.stringContaining('error/cannot_run'),
      expect.stringMatching(/ \| /),
    ]);
    await crew.allGone();
  },
);
