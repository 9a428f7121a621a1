import { expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';

const CTRL_C = '\x03';
const TARGET = ['--agent', 'codex', '--agent-session', 'tmux:a'];

test.for([
  ['its own prompt is cleared', '', (prompt: string) => prompt, true],
  ['a placeholder for it is cleared', '', () => 'long '.repeat(500), true],
  ["a person's new draft is kept", '', () => 'wait, try this', false],
  ["a prompt that joins a person's draft is kept", 'mine', (prompt: string) => prompt, false],
] as const)('after a cancel, %s', async ([, draft, returned, cleared], { world }) => {
  const agent = await world.tmuxAgent('a', 'codex');
  await world.up();
  const jobId = await world.submit(...TARGET);
  await world.reaches(jobId, { status: 'running' });
  agent.set({ composer: draft });
  const mesh = await world.client();
  await until(async () => (await mesh.inspect('tmux:a', { agent: 'codex' })).composer === draft);

  const draw = agent.onDraw;
  agent.onDraw = () => {
    if (agent.interrupts > 0) agent.composer = draft + returned(agent.messages[0]);
    draw();
  };
  await world.cli('cancel', jobId);
  await until(async () =>
    (await world.history(jobId)).some(({ note }) => note?.startsWith('interrupt: sent')),
  );
  await until(() => !cleared || agent.received.includes(CTRL_C));
  expect(agent.received.split('\r').at(-1)).toBe(cleared ? `\x1b${CTRL_C}` : '\x1b');
});
