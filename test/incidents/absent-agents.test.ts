import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test, type World } from '../support/world.ts';

const TARGET = ['--agent-session', 'tmux:work'];

/** Starts an agent from the interactive shell in the session `work`, as a person does. */
async function startFromShell(world: World, style: 'codex' | 'generic') {
  const { agent, connected, command } = await world.relayed(style);
  await world.tmux('send-keys', '-t', '=work:', command, 'Enter');
  await connected;
  return agent;
}

/** A running job and a queued one, for an agent that has a shell behind it. */
async function twoJobs(world: World, style: 'codex' | 'generic') {
  await world.session('work', 'env', 'HISTFILE=', 'bash', '--norc');
  const agent = await startFromShell(world, style);
  await world.up();
  const first = await world.submit(...TARGET, '--agent', style);
  await until(() => agent.messages.length === 1);
  await world.emit(first, 'started');
  const second = await world.submit(...TARGET, '--agent', style);
  await world.reaches(second, { reason: 'queued' });
  return { agent, first, second };
}

describe.concurrent('a guess stays a guess', () => {
  test.for(['codex', 'generic'] as const)(
    'incident 57: a %s agent that is suspended and brought back has its job again',
    async (style, { world }) => {
      const { agent, first, second } = await twoJobs(world, style);
      const shell = (await world.tmux('display', '-p', '-t', '=work:', '#{pane_pid}')).trim();
      const { stdout } = await world.spawn(['ps', '-o', 'tpgid=', '-p', shell]).done;
      // What an agent does on Ctrl+Z, since its terminal is raw.
      process.kill(-Number(stdout), 'SIGTSTP');
      await world.reaches(first, { status: 'lost' });
      await world.reaches(second, { status: 'pending', reason: 'shell' });

      await world.tmux('send-keys', '-t', '=work:', 'fg', 'Enter');
      let step = 0;
      const working = setInterval(() => agent.say(`Step ${'x'.repeat(++step)}`), 100);
      world.defer(() => clearInterval(working));
      await world.reaches(first, { status: 'running' });
      await world.reaches(second, { reason: 'queued' });
      expect(agent.pastes).toHaveLength(1);
    },
  );

  test('a new agent in place of one that exited gets the next job, and not the lost one', async ({
    world,
  }) => {
    const { agent, first, second } = await twoJobs(world, 'generic');
    await agent.exit();
    await world.reaches(first, { status: 'lost' });
    const successor = await startFromShell(world, 'generic');
    successor.say('Welcome');
    await until(() => successor.messages[0]?.includes(second));
    expect((await world.state(first)).status).toBe('lost');
  });

  test.for(['the pane', 'the machine'])(
    'incident 58: a queue outlives %s, and keeps its order',
    async (what, { world }) => {
      await world.tmuxAgent('other');
      await world.tmuxAgent('work', 'codex');
      const up = await world.up();
      const ids: string[] = [];
      for (const _ of [1, 2, 3]) ids.push(await world.submit(...TARGET, '--agent', 'codex'));
      const [running, ...waiting] = ids;
      await world.reaches(running, { status: 'running' });
      await world.reaches(waiting[1], { reason: 'queued' });

      if (what === 'the pane') {
        await world.tmux('kill-session', '-t', '=work');
      } else {
        await up.kill('SIGKILL');
        await world.tmux('kill-server');
        await world.up();
      }
      await world.reaches(running, { status: 'lost', reason: 'pane_gone' });
      await world.reaches(waiting[0], { status: 'pending', reason: 'gone' });

      const agent = await world.tmuxAgent('work', 'codex');
      for (const [at, id] of waiting.entries()) {
        await until(() => agent.messages[at]?.includes(id));
        await world.shell(agent.command('completed'));
        await world.reaches(id, { status: 'completed' });
        agent.answer('• Done.');
      }
      expect(agent.pastes).toHaveLength(2);
    },
  );

  test("a job for a pane's number does not go to the pane that has it on a new server", async ({
    world,
  }) => {
    (await world.tmuxAgent('work', 'codex')).work();
    await world.up();
    const job = ['--agent', 'codex', '--agent-session', 'tmux:%0'];
    const old = await world.submit(...job);
    await world.reaches(old, { reason: 'busy' });
    await world.tmux('kill-server');
    await world.reaches(old, { reason: 'gone' });

    const stranger = await world.tmuxAgent('private', 'codex');
    const fresh = await world.submit(...job);
    await until(() => stranger.messages[0]?.includes(fresh));
    expect(await world.state(old)).toMatchObject({ status: 'pending', reason: 'gone' });
  });
});
