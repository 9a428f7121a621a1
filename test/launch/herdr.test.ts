import { expect } from 'vitest';
import { startHerdrDouble } from '../herdr/double.ts';
import { until } from '../support/processes.ts';
import { ScriptedAgent } from '../support/scripted-agent.ts';
import { test } from './crew.ts';

test('where herdr runs, an agent that it knows is started there, and any other in tmux', async ({
  world,
  crew,
}) => {
  const herdr = await startHerdrDouble({ socketPath: world.env.HERDR_SOCKET_PATH });
  world.defer(() => herdr.dispose());
  const agent = new ScriptedAgent('codex');
  herdr.opened = { kind: 'codex', terminal: agent };
  crew.define('codex', { command: ['/bin/sh', crew.script('codex', 'sleep 100')] });
  crew.inPane('other', 'completed');
  await world.up();
  const id = await world.submit('--start', 'codex');
  await until(() => agent.messages.length === 1);
  expect((await world.cli('attach', id)).stdout).toMatch(/ herdr agent attach w1:p1\n/);
  expect(
    (await world.reaches(await world.submit('--start', 'other'), { status: 'completed' })).target,
  ).toMatch(/^tmux:/);
  agent.answer('Done');
  await world.shell(agent.command('completed'));
  await world.reaches(id, { status: 'completed', target: 'herdr:w1:p1' });
  await crew.allGone();
  expect([herdr.panes, herdr.violations]).toEqual([[], []]);
});
