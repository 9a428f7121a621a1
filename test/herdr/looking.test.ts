import { describe, expect, onTestFinished, test } from 'vitest';
import { herdrSocketPath } from '../../agents-bridge/panes/herdr/socket-path.ts';
import { VERSIONS } from './double.ts';
import { look, lookUntil, paneIn, rig, rigWithAgent, until } from './rig.ts';

const NEVER_MS = 600_000;
const because = (result: string, why: string) => ({ result, why: expect.stringContaining(why) });

describe('discovery', () => {
  const all = { HERDR_SOCKET_PATH: '/s.sock', HERDR_SESSION: 'env' };
  test.each([
    ['flag', all, '/h/.config/herdr/sessions/flag/herdr.sock'],
    ['default', all, '/h/.config/herdr/herdr.sock'],
    [undefined, all, '/s.sock'],
    [undefined, { HERDR_SESSION: 'env' }, '/h/.config/herdr/sessions/env/herdr.sock'],
    [undefined, { XDG_CONFIG_HOME: '/x' }, '/x/herdr/herdr.sock'],
  ])('session %s with %j', (session, env, path) => {
    expect(herdrSocketPath(session, { HOME: '/h', ...env })).toBe(path);
  });

  test.each(['a/b', '..', '', 'x'.repeat(65)])('refuses the session name %j', (name) => {
    expect(() => herdrSocketPath(name, {})).toThrow('herdr session list');
  });
});

test('with no herdr it logs nothing and names the socket, then finds a herdr that starts', async () => {
  const { herdr, adapter, logged } = await rig({});
  await herdr.stop();
  for (const sight of [await look(adapter), await look(adapter)]) {
    expect(sight.panes).toEqual([]);
    expect(sight.resolve('herdr:review')).toEqual(because('absent', herdr.socketPath));
  }
  expect(logged).toEqual([]);
  await herdr.start();
  herdr.addPane({ name: 'review' });
  expect((await look(adapter)).resolve('herdr:review').result).toBe('found');
});

describe.each(VERSIONS)('herdr %s', (version) => {
  test('shows agents, shells and other programs', async () => {
    const { herdr, adapter, calls } = await rig({ version });
    herdr.addPane({ name: 'review', cwd: '/repo', screen: '❯ é\n', title: '✳ Claude' });
    herdr.addPane({ kind: 'codex', status: 'working' }).setStatus('idle');
    herdr.addPane({ kind: null });
    herdr.addPane({ kind: null, argv: ['bash', 'build.sh'] });
    expect((await look(adapter)).panes).toMatchObject([
      {
        target: 'herdr:review',
        folder: '/repo',
        screen: '❯ é\n',
        title: '✳ Claude',
        foreground: 'program',
        obstacle: null,
        commandLines: ['claude'],
      },
      { target: 'herdr:w1:p2', hint: { kind: 'codex', status: 'idle' } },
      { foreground: 'shell', hint: null },
      { foreground: 'program', hint: null, obstacle: expect.stringContaining('not recognised') },
    ]);
    expect(calls('pane.read').map(({ params }) => params.source)).toEqual(
      Array(4).fill('detection'),
    );
  });

  test('targets match exactly', async () => {
    const { herdr, adapter } = await rig({ version });
    for (const name of ['review', 'twin', 'twin', undefined]) herdr.addPane({ name });
    const sight = await look(adapter);
    expect(paneIn(sight.resolve('herdr:w1:p1'))).toBe(paneIn(sight.resolve('herdr:review')));
    for (const name of ['rev', 'Review', 'claude', 'w1', 'w1:p', '', 'undefined']) {
      expect(sight.resolve(`herdr:${name}`)).toEqual(because('absent', 'agent list'));
    }
    expect(sight.resolve('herdr:twin')).toEqual(because('absent', 'herdr:w1:p2, herdr:w1:p3'));
    expect(sight.panes[1]?.target).toBe('herdr:w1:p2');
  });

  test('an agent named since the last listing is never absent', async () => {
    const { adapter, agent } = await rigWithAgent({ version }, { pollMs: NEVER_MS });
    await lookUntil(adapter, (sight) => expect(sight.resolve('herdr:new').result).toBe('unsure'));
    agent.name = 'new';
    expect((await look(adapter)).resolve('herdr:new').result).toBe('found');
  });

  test('reads a pane with a job on every look, and no other', async () => {
    const { herdr, adapter, agent, pane, calls } = await rigWithAgent(
      { version },
      { pollMs: NEVER_MS },
    );
    const other = herdr.addPane();
    for (const screen of ['one', 'two', 'three']) {
      agent.screen = screen;
      expect(paneIn((await look(adapter, pane.id)).find(pane.id)).screen).toBe(screen);
    }
    expect(calls('pane.read').filter(({ params }) => params.pane_id === other.paneId)).toHaveLength(
      1,
    );
  });

  test('follows events without polling, also after a handoff', async () => {
    const { herdr, adapter, agent } = await rigWithAgent({ version }, { pollMs: NEVER_MS });
    for (const status of ['working', 'blocked'] as const) {
      await lookUntil(adapter, () => expect(herdr.events.subscribers.size).toBe(2));
      // Until a look answers from memory, a listing might show the change without any event.
      await lookUntil(adapter, (sight) => expect(sight.resolve('herdr:x').result).toBe('unsure'));
      await look(adapter);
      agent.setStatus(status);
      await lookUntil(adapter, (sight) => expect(sight.panes[0]?.hint?.status).toBe(status));
      await herdr.handoff();
    }
  });

  test('catches up on lost events', async () => {
    // 0.9 says that events were lost. With 0.8.2 only the poll can find out.
    const pollMs = version === '0.9' ? NEVER_MS : 50;
    const { herdr, adapter, agent } = await rigWithAgent({ version }, { pollMs });
    await lookUntil(adapter, () => expect(herdr.events.subscribers.size).toBe(2));
    await lookUntil(adapter, (sight) => expect(sight.resolve('herdr:x').result).toBe('unsure'));
    await look(adapter);
    herdr.loseEvents(() => agent.setStatus('blocked'));
    await lookUntil(adapter, (sight) => expect(sight.panes[0]?.hint?.status).toBe('blocked'));
  });

  test.each([true, false])(
    'incident 11: a crash leaves a shell (processes: %s)',
    async (showsProcesses) => {
      const { adapter, agent, pane } = await rigWithAgent({ version, showsProcesses });
      agent.setStatus('working');
      agent.crash();
      expect(agent.shownStatus).toBe('done');
      const after = paneIn((await look(adapter, pane.id)).find(pane.id));
      expect(after).toMatchObject({ foreground: 'shell', hint: null });
    },
  );

  test('a shell is a shell while herdr still names an agent', async () => {
    const { herdr, adapter } = await rig({ version });
    herdr.addPane({ kind: 'claude', argv: ['/bin/bash', '--rcfile', 'rc', '-i'] });
    expect((await look(adapter)).panes).toMatchObject([{ foreground: 'shell', hint: null }]);
  });

  test('the id survives a move, a handoff and a new bridge', async () => {
    const { herdr, adapter, newAdapter, agent, pane } = await rigWithAgent({ version });
    agent.move();
    expect(paneIn((await look(adapter, pane.id)).resolve('herdr:w2:p1')).id).toBe(pane.id);
    await herdr.handoff({ undetected: true });
    const sight = await look(adapter, pane.id);
    expect(paneIn(sight.find(pane.id)).foreground).toBe('program');
    expect(sight.resolve('herdr:review').result).toBe('unsure');
    herdr.detect();
    expect(paneIn((await look(newAdapter())).resolve('herdr:review')).id).toBe(pane.id);
  });

  test('the id ends with a restart, although the pane id and name come back', async () => {
    const { herdr, adapter, newAdapter, pane } = await rigWithAgent({ version });
    await herdr.restart();
    for (const one of [adapter, newAdapter()]) {
      const sight = await look(one, pane.id);
      expect(sight.find(pane.id).result).toBe('absent');
      expect(paneIn(sight.resolve('herdr:w1:p1')).id).not.toBe(pane.id);
    }
  });

  test('a later process with the same pid is not the pane', async () => {
    const { adapter, pane } = await rigWithAgent({ version });
    const earlier = pane.id.replace(/\d+$/, '0');
    expect((await look(adapter, earlier)).find(earlier).result).toBe('absent');
  });

  test('a closed pane is absent, also to a caller that did not ask for it fresh', async () => {
    const { adapter, agent, pane } = await rigWithAgent({ version }, { graceMs: NEVER_MS });
    await agent.close();
    await lookUntil(adapter, (sight) => expect(sight.find(pane.id).result).toBe('absent'));
  });

  test('while herdr is down, a pane is absent only once its process has ended', async () => {
    const { herdr, adapter, pane } = await rigWithAgent({ version }, { graceMs: 0, pollMs: 0 });
    await herdr.unplug();
    expect((await look(adapter, pane.id)).find(pane.id).result).toBe('unsure');
    await herdr.stop();
    expect((await look(adapter, pane.id)).find(pane.id).result).toBe('absent');
  });

  test.each(['handoff', 'stop'] as const)(
    'with no pid, %s is unsure for the grace',
    async (act) => {
      for (const [graceMs, result] of [
        [NEVER_MS, 'unsure'],
        [50, 'absent'],
      ] as const) {
        const options = { version, showsProcesses: false };
        const { herdr, adapter, pane } = await rigWithAgent(options, { graceMs });
        await herdr[act]();
        await lookUntil(
          adapter,
          (sight) => expect(sight.find(pane.id).result).toBe(result),
          pane.id,
        );
      }
    },
  );

  test('a frozen herdr is unsure, is waited for once, and recovers', async () => {
    const timing = { lookMs: 300, graceMs: 0 };
    const { herdr, adapter, pane, calls } = await rigWithAgent({ version }, timing);
    herdr.freeze();
    const before = calls('session.snapshot').length;
    for (let tick = 0; tick < 10; tick++) {
      const sight = await look(adapter, pane.id);
      expect(sight.find(pane.id)).toEqual(because('unsure', 'did not answer'));
      expect(sight.resolve('herdr:other').result).toBe('unsure');
    }
    await until(() => expect(calls('session.snapshot').length).toBeGreaterThan(before));
    expect(calls('session.snapshot').length - before).toBeLessThan(8);
    herdr.thaw();
    await lookUntil(adapter, (sight) => paneIn(sight.find(pane.id)), pane.id);
  });
});

test('off Linux, ps tells whether the process of a pane lives', async () => {
  const { platform } = process;
  Object.defineProperty(process, 'platform', { value: 'darwin' });
  onTestFinished(() => void Object.defineProperty(process, 'platform', { value: platform }));
  const { herdr, adapter, pane } = await rigWithAgent({}, { graceMs: NEVER_MS, pollMs: 0 });
  expect(pane.id).toMatch(/^herdr\/process\/\d+\/[A-Z][a-z]{2}-/);
  await herdr.stop();
  await lookUntil(adapter, (sight) => expect(sight.find(pane.id).result).toBe('absent'), pane.id);
});

test('sixty panes have sixty ids', async () => {
  const { herdr, adapter } = await rig({});
  for (let count = 0; count < 60; count++) herdr.addPane();
  expect(new Set((await look(adapter)).panes.map((pane) => pane.id)).size).toBe(60);
});
