import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { findNote } from '../../agents-bridge/hooks/find-note.ts';
import { withNote } from '../../agents-bridge/note.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';
import { hookOf, promptOf } from './calls.ts';

describe.concurrent('hooks', () => {
  test('confirm delivery, tell of tools, permission and failures, and ask once for a report', async ({
    world,
  }) => {
    await world.up();
    const alerts = await world.watch('jobwire/alerts');
    const id = await world.submit();
    const hook = hookOf(world, 'claude', 's1');
    const tool = { tool_name: 'Bash', tool_input: { command: 'deploy --password hunter2' } };

    expect((await hook('UserPromptSubmit', { prompt: promptOf(world, id) })).stdout).toBe('');
    await hook('PermissionRequest', tool);
    await world.reaches(id, { status: 'blocked', reason: 'permission_required' });
    await hook('PostToolUse', tool);
    await hook('StopFailure', { error: 'rate_limit' });
    const asked = (await hook('Stop', { last_assistant_message: 'I think it is done.' })).json;
    expect(asked).toEqual({
      decision: 'block',
      reason: expect.stringContaining(`emit --job ${id}`),
    });
    await hook('UserPromptSubmit', { prompt: asked.reason });
    expect((await hook('Stop')).stdout).toBe('');

    expect(await world.statuses(id)).toEqual(['pending', 'running', 'blocked']);
    expect(alerts.map((alert) => alert.kind)).toEqual(['blocked', 'turn_failed']);
    const history = JSON.stringify(await world.history(id));
    expect([history.includes('I think it is done.'), history.includes('hunter2')]).toEqual([
      true,
      false,
    ]);
    await world.shell(asked.reason.split('\n')[1]);
    await world.reaches(id, { status: 'completed' });
  });

  test('an agent whose result is being checked is not asked for another', async ({ world }) => {
    await world.up();
    const id = await world.submit('--check', 'sleep 60');
    const hook = hookOf(world, 'claude', 's1');
    await hook('UserPromptSubmit', { prompt: promptOf(world, id) });
    await world.emit(id, 'completed');
    await world.reaches(id, { reason: 'checking' });
    expect((await hook('Stop')).stdout).toBe('');
    await world.cli('cancel', id);
  });

  test("incident 45: with the first pane's variables, each report still lands on its own job", async ({
    world,
  }) => {
    await world.up();
    const ids = await Promise.all([1, 2, 3].map(() => world.submit('--complete-on', 'turn-end')));
    const [first, second, takenOver] = ids.map((_, at) =>
      hookOf(world, 'codex', `s${at}`, { TMUX_PANE: '%0', JOBWIRE_JOB: ids[0] }),
    );
    await Promise.all(
      [first, second, takenOver].map((hook, at) =>
        hook('UserPromptSubmit', {
          prompt: `${promptOf(world, ids[0])}\n${promptOf(world, ids[at])}`,
        }),
      ),
    );
    await takenOver('UserPromptSubmit', { prompt: 'Never mind. What time is it?' });

    const stops = [
      await second('Stop', { last_assistant_message: 'Two\nlines' }),
      await first('Stop', { last_assistant_message: 'One' }),
      await takenOver('Stop', { last_assistant_message: 'Noon' }),
    ];

    expect(stops.map((stop) => stop.stdout)).toEqual(['', '', '']);
    const mesh = await world.client();
    await Promise.all([mesh.wait(ids[0]), mesh.wait(ids[1])]);
    expect(await Promise.all(ids.map(async (id) => (await mesh.output(id)).text))).toEqual([
      'One',
      'Two\nlines',
      null,
    ]);
  });

  test('with no job, no mesh, a frozen mesh or nonsense, a hook exits 0 in silence', async ({
    world,
  }) => {
    const hook = hookOf(world, 'gemini', 's1');
    const calls = [
      await hook('AfterAgent'),
      await hook('BeforeAgent', { prompt: promptOf(world, 'job1') }),
      await hook('AfterAgent', { prompt_response: 'Kept' }),
    ];
    const up = await world.up('--no-bridge');
    up.signal('SIGSTOP');
    calls.push(
      await hook('BeforeTool'),
      await world.spawn([...world.bin, 'hook', 'claude'], { input: '\0{' }).done,
    );
    expect(calls.map(({ code, stdout, stderr }) => [code, stdout, stderr])).toEqual(
      Array(5).fill([0, '', '']),
    );
  });

  test('install writes a hook that runs, offers the allow rule, and uninstall takes both away', async ({
    world,
  }) => {
    const path = join(world.dir, '.claude/settings.json');
    expect((await world.cli('hooks', 'install', 'claude')).stderr).toContain('--allow-emit');
    await world.cli('hooks', 'install', 'claude', '--allow-emit');
    const settings = JSON.parse(readFileSync(path, 'utf8'));
    const [, allowed] = /^Bash\((.*?)[: ]\*\)$/.exec(settings.permissions.allow[0]) ?? [];
    expect(promptOf(world, 'j')).toContain(`\n${allowed} --job j `);

    await world.up('--no-bridge');
    const input = JSON.stringify({
      session_id: 's',
      hook_event_name: 'UserPromptSubmit',
      prompt: promptOf(world, 'j'),
    });
    await world.spawn(['sh', '-c', settings.hooks.UserPromptSubmit[0].hooks[0].command], { input })
      .done;
    await until(async () => (await world.state('j')).status === 'running');
    expect((await world.cli('hooks', 'uninstall', 'claude', '--json')).json.allowRule.status).toBe(
      'removed',
    );
  });

  test('a note reads back as it was written, whatever the paths hold', () => {
    const note = {
      argv: ['/my node', "/it's/jobwire.cjs"],
      url: 'mqtt://[::1]:1',
      prefix: 'a/b',
      jobId: 'j',
      attempt: 2,
      workdir: '/w $x "한"',
    };
    expect(findNote(`<pasted_content>${withNote('Task', note)}</pasted_content>`)).toEqual(note);
  });
});

test('a hook gives up on endless input, and does not fail', async ({ world }) => {
  const line = 'yes | NODE_OPTIONS=--max-old-space-size=128 "$@" hook claude';
  const { code, stdout, stderr } = await world.spawn(['sh', '-c', line, 'sh', ...world.bin]).done;
  expect([code, stdout, stderr]).toEqual([0, '', '']);
});
