import { chmodSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { describe, expect } from 'vitest';
import { isBareShell } from '../../agents-bridge/panes/programs.ts';
import { createTmux } from '../../agents-bridge/panes/tmux/index.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';

function adapter(...sockets: string[]) {
  const tmux = createTmux({ sockets, log: pino({ level: 'silent' }) });
  const resolve = async (target: string): Promise<any> =>
    (await tmux.look(new Set())).resolve(target);
  const find = async (id: string): Promise<any> => (await tmux.look(new Set([id]))).find(id);
  return { tmux, resolve, find, pane: async (target: string) => (await resolve(target)).pane };
}

describe.concurrent('the tmux adapter', () => {
  test('takes session, window and pane targets, and only exact ones', async ({ world }) => {
    await world.session('review 한; #{x}', 'cat');
    await world.tmux('new-session', '-d', '-s', 'team', '-n', 'first', 'cat');
    await world.tmux('split-window', '-t', 'team', 'bash', '--norc');
    await world.tmux('new-window', '-d', '-t', 'team', '-n', 'second', 'cat');
    const { resolve, pane } = adapter(world.tmuxSocket);
    const [odd] = (await world.tmux('list-sessions', '-F', '#{session_name}')).split('\n');
    await until(
      async () =>
        (await pane('tmux:team:0.1')).foreground === 'shell' &&
        (await pane('tmux:team:1')).foreground === 'program',
    );

    const wanted = {
      [`tmux:${odd}`]: `tmux:${odd}`,
      'tmux:team:first': 'tmux:team:0.0',
      'tmux:team:second': 'tmux:team:1.0',
      'tmux:team:first.1': 'tmux:team:0.1',
      'tmux:%1': 'tmux:team:0.0',
      'tmux:@2': 'tmux:team:1.0',
    };
    for (const [target, found] of Object.entries(wanted))
      expect((await pane(target))?.target).toBe(found);
    for (const target of ['tmux:review', 'tmux:tea', 'tmux:te*', 'tmux:team:sec']) {
      expect((await resolve(target)).why).toContain('No pane is exactly');
    }
    expect((await resolve('tmux:team')).why).toContain(
      'could be any of tmux:team:0.0, tmux:team:0.1, tmux:team:1.0',
    );
  });

  test('finds a server that starts later', async ({ world }) => {
    const { resolve } = adapter(world.tmuxSocket);
    expect((await resolve('tmux:late')).result).toBe('absent');
    await world.session('late', 'cat');
    expect((await resolve('tmux:late')).result).toBe('found');
  });

  test('tells the sessions of several servers apart', async ({ world }) => {
    const other = join(world.dir, 'other');
    await world.session('same', 'cat');
    for (const name of ['same', 'only'])
      await world.tmuxAt(other, 'new-session', '-d', '-s', name, 'cat');
    const { resolve, pane } = adapter(world.tmuxSocket, other, join(world.dir, 'none'));
    expect((await resolve('tmux:same')).why).toContain('tmux:tmux/same, tmux:other/same');
    expect([(await pane('tmux:other/same')).target, (await pane('tmux:only')).target]).toEqual([
      'tmux:other/same',
      'tmux:other/only',
    ]);
  });

  test('types nothing into a pane in a mode, a dead one, or its namesake on a new server', async ({
    world,
  }) => {
    await world.session('work', 'cat');
    const { tmux, pane, find } = adapter(world.tmuxSocket);
    const first = await pane('tmux:work');
    await world.tmux('copy-mode', '-t', 'work');
    expect((await tmux.paste(first, 'x')).outcome).toBe('not_sent');
    expect((await find(first.id)).pane.obstacle).toContain('copy mode');
    await world.tmux('send-keys', '-t', 'work', '-X', 'cancel');

    await world.tmux('kill-server');
    await until(() => world.session('work', 'cat').then(() => true));
    expect([(await tmux.paste(first, 'x')).outcome, await tmux.press(first, 'enter')]).toEqual([
      'not_sent',
      false,
    ]);
    await until(async () => (await find(first.id)).result === 'absent');

    await world.tmux('set', '-g', 'remain-on-exit', 'on');
    const second = await pane('tmux:work');
    expect(second.screen.trim()).toBe('');
    await world.tmux('send-keys', '-t', 'work', 'C-d');
    await until(async () => (await find(second.id)).pane.foreground === 'dead');
    await world.tmux('respawn-pane', '-t', 'work');
    expect((await find(second.id)).result).toBe('absent');
  });

  test('a live server whose socket has gone is no proof that its panes have', async ({ world }) => {
    await world.session('work', 'cat');
    const { pane, find } = adapter(world.tmuxSocket);
    const { id } = await pane('tmux:work');
    renameSync(world.tmuxSocket, `${world.tmuxSocket}.away`);
    const found = await find(id);
    renameSync(`${world.tmuxSocket}.away`, world.tmuxSocket);
    expect(found.result).toBe('unsure');
  });

  test('a frozen server is unreadable until it thaws', async ({ world }) => {
    await world.session('work', 'cat');
    const { pane, find } = adapter(world.tmuxSocket);
    const { id } = await pane('tmux:work');
    const pid = Number(await world.tmux('display', '-p', '#{pid}'));
    process.kill(pid, 'SIGSTOP');
    world.defer(() => process.kill(pid, 'SIGCONT'));
    expect((await find(id)).result).toBe('unsure');
    process.kill(pid, 'SIGCONT');
    await until(async () => (await find(id)).result === 'found');
  });

  test('a look at 30 printing panes costs two tmux processes', async ({ world }) => {
    const bin = join(world.dir, 'bin');
    const calls = join(world.dir, 'calls');
    mkdirSync(bin);
    writeFileSync(
      join(bin, 'tmux'),
      `#!/bin/sh\necho "$4" >> '${calls}'\nPATH='${world.env.PATH}' exec tmux "$@"\n`,
    );
    chmodSync(join(bin, 'tmux'), 0o755);
    for (let at = 0; at < 30; at++)
      await world.session(`s${at}`, 'sh', '-c', 'echo hello; exec cat');
    const inspected = world.spawn([...world.bin, 'bridge', 'inspect', 'tmux:s29', '--json'], {
      env: { PATH: `${bin}:${world.env.PATH}` },
    });

    expect((await inspected.done).json.target).toBe('tmux:s29');
    expect(readFileSync(calls, 'utf8')).toMatch(
      /^list-panes\nsource-file\nlist-panes\n(source-file\n)?$/,
    );
  });

  test('a routine look passes over still panes, and misses no output or closing', async ({
    world,
  }) => {
    const folder = join(world.dir, 'a,b} #{pid}');
    mkdirSync(folder);
    for (const name of ['still', 'other'])
      await world.session(name, 'sh', '-c', 'cd "$0"; exec cat', folder);
    const { tmux, pane } = adapter(world.tmuxSocket);
    const [still, other] = [await pane('tmux:still'), await pane('tmux:other')];
    const held = new Set([still.id, other.id]);
    const routine = async (id: string): Promise<any> => (await tmux.look(held, null)).find(id);
    const fresh = async (id: string): Promise<any> =>
      (await tmux.look(held, new Set([id]))).find(id);

    // Several in one second, which is all that tmux tells of a window's activity.
    for (const word of ['one', 'two', 'three']) {
      await world.tmux('send-keys', '-t', 'still', word);
      await until(async () => (await world.tmux('capture-pane', '-pt', 'still')).includes(word));
      expect((await routine(still.id)).pane).toMatchObject({
        screen: expect.stringContaining(word),
        folder,
      });
    }

    // Only a capture can tell that a screen was reset, since the pane has printed nothing.
    const activityS = Number(await world.tmux('display', '-pt', 'still', '#{window_activity}'));
    await until(() => Date.now() >= (activityS + 1) * 1000);
    await fresh(other.id);
    await fresh(other.id);
    await world.tmux('send-keys', '-R', '-t', 'still');
    expect((await routine(still.id)).pane.screen).toContain('three');
    expect((await fresh(still.id)).pane.screen.trim()).toBe('');

    await world.tmux('copy-mode', '-t', 'still');
    expect((await routine(still.id)).pane.obstacle).toContain('copy mode');
    await world.tmux('send-keys', '-t', 'other', 'x');
    await routine(other.id);
    await world.tmux('kill-session', '-t', 'other');
    expect([(await routine(other.id)).result, (await routine(still.id)).result]).toEqual([
      'absent',
      'found',
    ]);
  });

  test('nothing is typed into a bare shell, but a shell script is a program', async ({ world }) => {
    await world.session('shell', 'env', 'HISTFILE=', 'bash', '--norc');
    await world.up();
    const refused = await world.cli(
      'submit',
      '--agent-session',
      'tmux:shell',
      '--agent',
      'generic',
      '--prompt',
      'echo typed',
      '--ready-timeout',
      '5s',
    );
    expect([refused.code, refused.stdout]).toEqual([4, expect.stringContaining('bare shell')]);
    expect(await world.tmux('capture-pane', '-p')).not.toContain('typed');

    writeFileSync(
      join(world.workdir, 'agent.sh'),
      'while read -r line; do case $line in *"--event completed"*) eval "$line";; esac; done',
    );
    await world.tmux('send-keys', 'bash agent.sh', 'Enter');
    expect(
      (await world.cli('submit', '--agent-session', 'tmux:shell', '--prompt', 'Work')).code,
    ).toBe(0);
  });

  test.for([
    ['-bash', true],
    ['/bin/zsh -il', true],
    ['bash --rcfile /x/rc -i', true],
    ['bash agent.sh', false],
    ['sh -lc claude', false],
    ['node /x/bash', false],
  ] as const)('%s is a bare shell: %s', ([line, bare]) => {
    expect(isBareShell(line)).toBe(bare);
  });
});
