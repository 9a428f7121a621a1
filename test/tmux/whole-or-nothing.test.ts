import { copyFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { describe, expect } from 'vitest';
import { reminder, withNote } from '../../agents-bridge/note.ts';
import { createTmux } from '../../agents-bridge/panes/tmux/index.ts';
import { BOTH, meshWithAgent } from '../incidents/panes.ts';
import { until } from '../support/processes.ts';
import { recorded } from '../support/scripted-agent.ts';
import { test } from '../support/world.ts';

const more = (path: string) => recorded(`../more-screens/${path}`);
/** The bridge would press Enter within 2.3 s of a paste, if it did not wait to see the text. */
const BLIND_MS = 3000;
const SHELLS = ['sh', 'bash', 'bash -i', ...(process.env.JOBWIRE_TEST_SHELLS?.split(',') ?? [])];

describe.concurrent('the text goes to the agent, whole, or is not typed', () => {
  test('54: a shell gets nothing behind a wrapper or under another name', async ({ world }) => {
    copyFileSync('/bin/sh', join(world.workdir, 'newsh'));
    const script = (shell: string) =>
      process.platform === 'linux'
        ? `script -qc '${shell}' /dev/null`
        : `script -q /dev/null ${shell}`;
    const shells = {
      sh: [script('sh -i'), 'bare shell'],
      bash: [script('bash --norc'), 'bare shell'],
      renamed: ['./newsh', 'Nothing shows that an agent runs'],
    };
    await world.up();
    const refusals = Object.entries(shells).map(async ([name, [command, why]]) => {
      await world.session(name, 'sh', '-c', `PS1='❯ ' SHELL=/bin/sh exec ${command}`);
      const id = await world.submit('--agent-session', `tmux:${name}`, '--prompt', 'touch ran');
      await until(async () => expect((await world.state(id)).detail).toContain(why) ?? true);
      await world.witness(1500);
      expect((await world.tmux('capture-pane', '-pt', `=${name}:`)).trim()).toBe('❯');
    });
    await Promise.all(refusals);
    expect(existsSync(join(world.workdir, 'ran'))).toBe(false);
  });

  test('55: a session means its agent wherever the focus is, and not one of two', async ({
    world,
  }) => {
    const { agent, command } = await world.relayed('codex');
    await world.session('team', command);
    await world.tmux('new-window', '-t', 'team', process.execPath);
    await world.tmux('split-window', '-t', 'team', 'cat');
    await world.up();
    const mesh = await world.client();
    await until(async () => (await mesh.inspect('tmux:team:0')).ready);
    const id = await world.submit('--agent-session', 'tmux:team');
    await until(() => agent.messages[0]?.includes(id));

    await world.tmux('new-window', '-t', 'team', (await world.relayed('codex')).command);
    await until(async () => (await mesh.inspect('tmux:team:2')).ready);
    await expect(mesh.inspect('tmux:team')).rejects.toThrow('any of tmux:team:0.0, tmux:team:2.0.');
    const refused = await world.cli('submit', '--agent-session', 'tmux:team', '--prompt', 'Work');
    expect([refused.code, refused.stdout]).toEqual([4, expect.stringContaining('tmux:team:2.0')]);
    expect(agent.pastes).toHaveLength(1);
  });

  test('no key reaches a dialog or menu, whether or not the job names a kind', async ({
    world,
  }) => {
    const dialogs = [
      'opencode/generic-behind-approval',
      'copilot/generic-behind-trust',
      'copilot/generic-question',
      'pi/menu',
      'pi/generic-behind-menu-after',
    ];
    await world.up();
    const mesh = await world.client();
    const cases = dialogs.flatMap((path) => [{ path }, { path, agent: 'generic' }]);
    const waiting = cases.map(async ({ path, agent }, at) => {
      const relay = await world.relayed('generic');
      relay.agent.set({ fixed: more(path) });
      await world.tmux('new-session', '-d', '-x', '130', '-y', '45', '-s', `d${at}`, relay.command);
      await until(async () => (await mesh.inspect(`tmux:d${at}`)).condition === 'dialog');
      const { job_id } = await mesh.submit({ prompt: 'Work', agentSession: `tmux:d${at}`, agent });
      await world.reaches(job_id, { detail: 'A dialog is open in the pane. Answer it there.' });
      return relay.agent;
    });
    const agents = await Promise.all(waiting);
    await world.witness(BLIND_MS);
    expect(agents.map(({ received }) => received).join('')).toBe('');
  });

  test('56: a background shell that herdr calls work holds no prompt back', async ({ world }) => {
    const { agent, pane, submit } = await meshWithAgent(world, 'herdr 0.9');
    pane.setStatus('working');
    const id = await submit();
    await until(() => agent.messages[0]?.includes(id));
  });

  test.for(BOTH)(
    'on %s an unknown agent gets Enter once it shows the text',
    async (backend, { world }) => {
      const fixed = more('copilot/idle');
      const { agent, submit } = await meshWithAgent(world, backend, 'generic', { fixed });
      // It drops the paste and asks something, in words that no rule knows.
      agent.onPaste = () => agent.set({ fixed: { title: '', screen: 'Wipe the disk?\n[ OK ]' } });
      const id = await submit();
      await until(() => agent.pastes[0]);
      await world.witness(BLIND_MS);
      expect(agent.received).not.toContain('\r');
      expect((await world.state(id)).status).toBe('pending');

      // The cursor is in the footer, not in the input.
      agent.set({ fixed: undefined });
      await until(() => agent.messages[0]?.includes(id));
    },
  );

  test.for(BOTH)(
    'on %s Qwen Code gets Enter only in insert mode, after its placeholder',
    async (backend, { world }) => {
      const fixed = more('qwen/vim-normal-mode');
      const { agent, submit } = await meshWithAgent(world, backend, 'qwen', { fixed });
      const show = (screen: string) => agent.set({ fixed: { ...fixed, screen } });
      await submit();
      await until(() => agent.received === 'i');
      const inserting = fixed.screen.replace('-- NORMAL', '-- INSERT');
      show(inserting);
      await until(() => agent.pastes[0]);
      await world.witness(BLIND_MS);
      expect(agent.received).not.toContain('\r');
      show(inserting.replace(/Press 'i'.*/, '[Pasted Content 1239 chars]'));
      await until(() => agent.received.includes('\r'));
    },
  );

  test("an earlier job's placeholder earns Qwen Code no Enter", async ({ world }) => {
    const fixed = more('qwen/repeat-job-2');
    const { agent, submit } = await meshWithAgent(world, 'tmux', 'qwen', { fixed });
    await submit();
    await until(() => agent.pastes[0]);
    await world.witness(BLIND_MS);
    expect(agent.received).not.toContain('\r');
    const screen = fixed.screen.replace(/Type your message.*/, '[Pasted Content 1239 chars] #2');
    agent.set({ fixed: { ...fixed, screen } });
    await until(() => agent.received.includes('\r'));
  });

  test('D7: a note that is typed into a shell in a terminal changes no job', async ({ world }) => {
    await world.up();
    const jobId = await world.submit();
    const { url, bin: argv, workdir } = world;
    const note = { argv, url, prefix: 'jobwire', jobId, attempt: 1, workdir };
    const text = withNote('Review it', note);
    await world.session('shell', 'env', 'HISTFILE=', 'bash', '--norc');
    const type = async (lines: string, last: string) => {
      await world.tmux('send-keys', '-t', 'shell', '-l', `${lines}\ntouch ${last}\n`);
      await until(() => existsSync(join(workdir, last)));
    };
    await type(`${text}\n${reminder(note)}`, 'read');
    expect(await world.statuses(jobId)).toEqual(['pending']);

    await type(text.split('\n').find((line) => line.includes('--event completed')) ?? '', 'ran');
    await world.reaches(jobId, { status: 'completed' });
  });
});

test.for(SHELLS)('D7: %s runs no command of a note', async (shell, { world }) => {
  const [emit, log] = ['fake emit', 'ran'].map((name) => join(world.dir, name));
  writeFileSync(emit, `#!/bin/sh\necho "$@" >> '${log}'\n`, { mode: 0o755 });
  const note = {
    argv: [emit],
    url: world.url,
    prefix: 'p',
    jobId: 'j',
    attempt: 1,
    workdir: '/a b',
  };
  const prompts = [
    'Review it',
    "Don't stop",
    'Say "hi',
    'Go on \\',
    'true &&',
    'echo a |',
    'Do (it',
  ];
  const run = (input: string) => world.spawn(shell.split(' '), { input: `${input}\n` }).done;
  await Promise.all([reminder(note), ...prompts.map((one) => withNote(one, note))].map(run));
  expect(existsSync(log)).toBe(false);
  await run(reminder(note).split('\n')[1]);
  expect(existsSync(log)).toBe(true);
});

test.for(['a$b', '${a-$1', 'a\\b', 'a\\$b', 'a$_ é"'])(
  '65: the name and folder %s read the same on each tmux',
  async (name, { world }) => {
    const folder = join(world.workdir, name);
    mkdirSync(folder);
    await world.tmux('new-session', '-d', '-s', name, '-n', name, '-c', folder, 'cat');
    const tmux = createTmux({ sockets: [world.tmuxSocket], log: pino({ level: 'silent' }) });
    const sight = await tmux.look(new Set());
    for (const target of [`tmux:${name}`, `tmux:${name}:${name}`]) {
      expect(sight.resolve(target)).toMatchObject({ pane: { target: `tmux:${name}`, folder } });
    }
  },
);
