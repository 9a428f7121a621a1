import { pino } from 'pino';
import { expect } from 'vitest';
import { Bridge } from '../../agents-bridge/bridge.ts';
import { loadProfiles } from '../../agents-bridge/panes/profiles/index.ts';
import { createTmux } from '../../agents-bridge/panes/tmux/index.ts';
import { SoleDuties } from '../../agents-bridge/sole-duties.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';

test('J6, D3: keys and verdicts rest on fresh looks, and a running job needs none', async ({
  world,
}) => {
  const agent = await world.tmuxAgent('a', 'codex');
  await world.up('--no-bridge');
  const log = pino({ level: 'silent' });
  const tmux = createTmux({ sockets: [world.tmuxSocket], log });
  const steps: string[] = [];
  const readers = loadProfiles(world.home);
  const bridge = await Bridge.start({
    duties: () => new SoleDuties({ lock: () => ({}), make: () => [], log }),
    name: 'here',
    mesh: { url: world.url, home: world.home },
    readers: () => readers,
    argv: world.bin,
    log,
    multiplexers: [
      {
        scheme: 'tmux',
        look: (held, fresh) => {
          steps.push(fresh?.size ? 'fresh' : 'routine');
          return tmux.look(held, fresh);
        },
        paste: (pane, text) => tmux.paste(pane, text).finally(() => steps.push('paste')),
        press: (pane, key) => tmux.press(pane, key),
        close: () => tmux.close(),
      },
    ],
  });
  world.defer(() => bridge.stop());
  const mesh = await world.client();
  const task = { prompt: 'Work', agent: 'codex', agentSession: 'here/tmux:a' };
  const { job_id } = await mesh.submit({ ...task, idleTimeoutMs: 2000 });
  await world.reaches(job_id, { status: 'running' });
  const delivery = steps.slice(steps.indexOf('fresh'), steps.indexOf('paste'));
  expect(new Set(delivery)).toEqual(new Set(['fresh']));

  await until(() => steps.slice(-3).join() === 'routine,routine,routine');
  steps.length = 0;
  agent.answer('Nothing more to say.');
  expect(await mesh.wait(job_id)).toMatchObject({ status: 'timed_out', reason: 'idle' });
  expect(steps).toContain('fresh');
});
