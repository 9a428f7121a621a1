import { join } from 'node:path';
import { split } from 'shlex';
import { describe, expect } from 'vitest';
import { report as reportOf } from '../../index.ts';
import { until } from '../support/processes.ts';
import { recorded } from '../support/scripted-agent.ts';
import type { World } from '../support/world.ts';
import { type Project, test } from '../worktrees/project.ts';

/** Exit statuses that say that a command was refused, wrong or broken. */
const UNUSABLE = [3, 8, 64, 70];

async function inPane(world: World, name: string) {
  const agent = await world.tmuxAgent(name, 'codex');
  const id = await world.submit('--agent-session', `tmux:${name}`, '--agent', 'codex');
  await world.reaches(id, { status: 'running' });
  return { agent, id };
}

async function behind(world: World, name: string, change: object) {
  (await world.tmuxAgent(name, 'codex')).set(change);
  return world.submit('--agent-session', `tmux:${name}`, '--agent', 'codex');
}

type Scene = (world: World, name: string, project: Project) => Promise<string>;

/** Each makes a job, and has the section and the words that its account must come to. */
const SCENES: Record<string, [string, RegExp, Scene]> = {
  draft: [
    'waiting_on_you',
    /half-typed/,
    (world, name) => behind(world, name, { composer: 'I was' }),
  ],
  dialog: [
    'waiting_on_you',
    /It asks "Would you like to run.*marker/,
    (world, name) => behind(world, name, { fixed: recorded('codex/80/approval') }),
  ],
  overdue: [
    'waiting_on_you',
    /deadline.*still open.*It asks "Would you like/,
    async (world, name) => {
      // On a busy machine the deadline may come before the prompt does.
      for (let seconds = 4; ; seconds *= 2) {
        const agent = await world.tmuxAgent(`${name}-${seconds}`, 'codex');
        const pane = ['--agent-session', `tmux:${name}-${seconds}`, '--agent', 'codex'];
        const id = await world.submit(...pane, '--timeout', `${seconds}s`);
        await until(async () => (await world.state(id)).status !== 'pending', 60_000);
        agent.set({ fixed: recorded('codex/80/approval') });
        if ((await world.state(id)).status === 'running') return id;
      }
    },
  ],
  shell: [
    'waiting_on_you',
    /bare shell/,
    async (world, name) => {
      await world.session(name, 'bash', '--norc');
      return world.submit('--agent-session', `tmux:${name}`);
    },
  ],
  held: [
    'waiting_on_you',
    /queued.*a person holds/,
    async (world, name) => {
      await inPane(world, name);
      await world.cli('hold', `tmux:${name}`);
      return world.submit('--agent-session', `tmux:${name}`);
    },
  ],
  pool: [
    'waiting_on_you',
    /No agent with the role.*its pane has closed/,
    async (world, name) => {
      await world.tmuxAgent(name);
      await (await world.client()).members.register(name, { role: name, session: `tmux:${name}` });
      await world.tmux('kill-session', '-t', `=${name}`);
      await until(async () =>
        (await (await world.client()).agents()).some(
          (agent) => agent.name === name && agent.pane === null,
        ),
      );
      return world.submit('--role', name);
    },
  ],
  role: ['waiting_on_you', /no agent has the role/, (world) => world.submit('--role', 'nobody')],
  typo: [
    'waiting_on_you',
    /No bridge is called nosuch\. Those online are: \w/,
    (world) => world.submit('--agent-session', 'nosuch/tmux:a'),
  ],
  request: [
    'waiting_on_you',
    /It asks "May I\?"/,
    async (world) => {
      const id = await world.submit();
      world.start('ask', '--job', id, '--detail', 'May I?');
      return id;
    },
  ],
  paneless: ['still_open', /jobwire gives it to nobody/, (world) => world.submit()],
  closed: [
    'stopped',
    /Its pane closed/,
    async (world, name) => {
      const { id } = await inPane(world, name);
      await world.tmux('kill-session', '-t', `=${name}`);
      return id;
    },
  ],
  mute: [
    'stopped',
    /never gave any output/,
    async (world) =>
      (
        await world.cli('run', '--json', '--stall-timeout', '300ms', '--', 'sleep', '9')
      ).jsonLines.at(-1).job_id,
  ],
  missing: ['undelivered', /not found/, (world) => world.submit('--agent-session', 'tmux:nowhere')],
  skipped: [
    'cancelled',
    /never started/,
    async (world) => {
      const first = await world.submit();
      await world.emit(first, 'error');
      return world.submit('--after', first);
    },
  ],
  check: [
    'failed',
    /check did not pass/,
    (_, name, project) => project.submit(name, 'echo bad > src/b', '--fixes', '0'),
  ],
  landed: [
    'landed',
    /is on main/,
    (_, name, project) => project.submit(name, 'echo good > src/$JOBWIRE_JOB'),
  ],
};

describe.concurrent('each next step works when it is suggested', () => {
  test.for([0, 1, 2, 3])(
    'in set %i of the scenes',
    { timeout: 180_000 },
    async (set, { world, project }) => {
      await world.session('keep', 'sleep', '600');
      await world.up();
      const alerts = await world.watch('jobwire/alerts');
      for (const [scene, [section, why, make]] of Object.entries(SCENES).filter(
        (_, at) => at % 4 === set,
      )) {
        // A step may change the job, so the next one gets a scene of its own.
        for (let at = 0, count = 1, id = '', isSpoilt = true; at < count; at++) {
          if (isSpoilt) id = await make(world, `${scene}${at}`, project);
          const { next } = await until(async () => {
            const report = await reportOf({ url: world.url, token: world.token });
            const row = report[section].find(({ job_id }) => job_id === id);
            expect(row?.why, `${scene}: ${JSON.stringify(await world.state(id))}`).toMatch(why);
            return row;
          });
          count = next.length;
          if (['draft', 'dialog', 'shell', 'role'].includes(scene))
            await until(() =>
              alerts.some(({ job_id, kind }) => job_id === id && kind === 'waiting'),
            );
          expect(JSON.stringify(next)).not.toContain('still working');
          const [, command, ...rest] = split(next[at].command);
          const { code, stderr } = await world.cli(
            command,
            ...rest,
            ...(command === 'wait' ? ['--max-wait', '1ms'] : []),
          );
          expect(UNUSABLE, `${scene}: ${next[at].command}: ${stderr}`).not.toContain(code);
          isSpoilt = ['retry', 'cancel', 'resolve', 'approve', 'deny', 'resume'].includes(command);
        }
      }
    },
  );
});

describe.concurrent('with a second bridge', () => {
  async function far(world: World) {
    const socket = join(world.dir, 'far');
    await world.tmuxAt(socket, 'new-session', '-d', '-s', 'there', ...world.bin, 'sample-agent');
    world.defer(() => world.tmuxAt(socket, 'kill-server'));
    await world.up();
    const { token } = await (await world.client()).tokens.create({ role: 'bridge', name: 'far' });
    const env = { JOBWIRE_TOKEN: token, JOBWIRE_TMUX_SOCKET: socket };
    const bridge = await world.spawn([...world.bin, 'bridge', '--name', 'far'], { env }).ready();
    await until(async () => (await (await world.client()).agents()).length > 0);
    return { bridge, env };
  }

  test('a pane that only one has needs no name, and doctor is content with the token of that one', async ({
    world,
  }) => {
    const { env } = await far(world);
    expect(
      (await world.cli('submit', '--agent-session', 'tmux:there', '--prompt', 'Count', '--json'))
        .json,
    ).toMatchObject({ status: 'completed', bridge: 'far' });
    const { code, stdout } = await world.spawn([...world.bin, 'doctor'], { env }).done;
    expect([code, stdout]).toEqual([0, expect.stringContaining('The bridge far is online')]);
  });

  test('its death raises an alert, and the report and doctor tell of it until the suggested command is run', async ({
    world,
  }) => {
    const { bridge, env } = await far(world);
    const alerts = await world.watch('jobwire/alerts');
    const id = await world.submit(
      '--agent-session',
      'tmux:there',
      '--prompt',
      'Take 999 seconds',
      '--title',
      'Long',
      '--group',
      'g',
    );
    await world.reaches(id, { status: 'running' });
    await bridge.kill();
    await until(() => alerts.length > 0);
    const [{ why, next }] = (await world.cli('report', '--json')).json.waiting_on_you;
    const doctor = await world.cli('doctor');
    expect([why, doctor.code, doctor.stdout]).toEqual([
      expect.stringContaining('Its bridge, far, is offline'),
      1,
      expect.stringMatching(/bridge far .* is offline, with 1 open job/),
    ]);
    await world.spawn([...world.bin, ...split(next[0].command).slice(1)], { env }).ready();
    await until(async () => (await world.cli('report', '--json')).json.waiting_on_you.length === 0);
    await world.emit(id, 'error');
    await until(() => alerts.length > 1);
    expect(alerts.slice(0, 2)).toMatchObject([
      { kind: 'bridge_offline', cause: { job_ids: [id] } },
      { kind: 'error', title: 'Long', group: 'g' },
    ]);
  });
});
