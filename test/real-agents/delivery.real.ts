import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { join as quote } from 'shlex';
import { describe, expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { KINDS, type Kind } from './agents.ts';
import { accept, type BridgedAgent, bridgedAgent, report } from './bridged-agent.ts';
import type { Reply } from './mock-model.ts';

const SUBTASK = 'Look around for me';
const RESUME = {
  codex: ['resume', '--last'],
  claude: ['--continue'],
  gemini: ['--resume=latest'],
  qwen: ['--continue'],
};

/** Long enough for every agent to show a placeholder in its place. */
const long = (title: string) => `${title}\n${'One more line of a long prompt.\n'.repeat(40)}End.`;

function background(kind: Kind, command: string): Reply {
  if (kind === 'codex')
    return { tool: 'exec_command', input: { cmd: command, yield_time_ms: 300 } };
  if (kind === 'claude') return { tool: 'Bash', input: { command, run_in_background: true } };
  return { tool: 'run_shell_command', input: { command, is_background: true } };
}

/** Gemini CLI always waits for its sub-agent, and Codex never does by itself. */
function delegate(kind: Kind, run_in_background: boolean): Reply {
  if (kind === 'gemini')
    return { tool: 'invoke_agent', input: { agent_name: 'generalist', prompt: SUBTASK } };
  if (kind === 'codex')
    return { tool: 'spawn_agent', input: { message: SUBTASK }, namespace: 'multi_agent_v1' };
  const input = { description: 'Look', prompt: SUBTASK, subagent_type: 'general-purpose' };
  return { tool: kind === 'claude' ? 'Agent' : 'agent', input: { ...input, run_in_background } };
}

/** Submits a job. What it returns waits for the end, and checks that the prompt came once and whole. */
async function send(bridged: BridgedAgent, title: string, ...before: Reply[]) {
  const { world, on, submit, heard } = bridged;
  on(title, (turn) => [...before, report(turn, 'completed', title)]);
  const jobId = await submit(long(title));
  const arrived = async () => {
    const waited = await world.cli('wait', jobId, '--max-wait', '90s', '--json');
    expect(waited.json).toMatchObject({ status: 'completed', detail: title });
    expect(heard(title)).toEqual([expect.stringContaining(long(title))]);
    expect(heard('[Pasted')).toEqual([]);
  };
  return { jobId, arrived };
}

const deliver = async (...args: Parameters<typeof send>) => (await send(...args)).arrived();

async function untilReady({ world, agent }: BridgedAgent) {
  const mesh = await world.client();
  await until(async () => (await mesh.inspect(`tmux:${agent.kind}`)).ready);
}

function changeSettings(path: string, change: (settings: any) => unknown) {
  const settings = existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {};
  change(settings);
  writeFileSync(path, JSON.stringify(settings));
}

/** Slow hooks, during which the agent has taken the prompt, or has answered, and does nothing. */
function addHooks({ agent: { kind, home, workdir } }: BridgedAgent) {
  const events = kind === 'gemini' ? ['BeforeAgent', 'AfterAgent'] : ['UserPromptSubmit', 'Stop'];
  const hooks = events.map((event, at) => {
    const command = `sleep 3; touch '${workdir}/hook${at}'`;
    return [event, [{ hooks: [{ type: 'command', command }] }]];
  });
  const file = join(home, `.${kind}`, kind === 'codex' ? 'hooks.json' : 'settings.json');
  changeSettings(file, (settings) => Object.assign(settings, { hooks: Object.fromEntries(hooks) }));
}

async function quit(bridged: BridgedAgent) {
  const { world, pane, agent } = bridged;
  await untilReady(bridged);
  await sleep(1500);
  await pane.paste('/quit');
  await pane.until(/\/quit/);
  const mesh = await world.client();
  // An agent that is still listing its commands drops Enter, or takes it to complete the word.
  await until(async () => {
    await pane.press('Enter');
    await sleep(1000);
    return (await mesh.inspect(`tmux:${agent.kind}`)).condition === 'shell';
  });
}

describe.for(KINDS)('%s', (kind) => {
  describe('from one job to the next', () => {
    const bridged = bridgedAgent(kind, { allowShell: true, fromShell: true });

    test('jobs in a row reach the agent, though a REPL in its session has the focus', async () => {
      const { pane } = bridged;
      await untilReady(bridged);
      const repl = (await pane.tmux('new-window', '-P', '-F#{pane_id}', 'node')).trim();
      const jobs = [await send(bridged, 'Row 1'), await send(bridged, 'Row 2')];
      for (const { arrived } of jobs) await arrived();
      expect(await pane.tmux('capture-pane', '-p', '-t', repl)).toMatch(/information\.\n>\s*$/);
      await pane.tmux('kill-pane', '-t', repl);
    });

    // The other two have one process in the foreground, and to stop it gives the shell the terminal.
    test.runIf(kind === 'gemini' || kind === 'qwen')(
      'a job arrives whole at an agent that hangs just as it is pasted',
      async () => {
        const { agent, world, typed } = bridged;
        await untilReady(bridged);
        await sleep(2000);
        // The foreground group, but for its leader.
        const pids = agent.processes().filter((pid) => {
          const stat = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
          return stat[2] === stat[5] && Number(stat[2]) !== pid;
        });
        expect(pids).not.toEqual([]);
        for (const pid of pids) process.kill(pid, 'SIGSTOP');
        const { jobId, arrived } = await send(bridged, 'Hanging');
        await until(async () => (await typed(jobId)).length > 0);
        await world.witness(500);
        for (const pid of pids) process.kill(pid, 'SIGCONT');
        await arrived();
      },
    );

    test("a job arrives while an earlier one's command runs in the background", async () => {
      const [began, stop] = ['began', 'stop'].map((name) => join(bridged.agent.workdir, name));
      const loop = `touch began; until [ -e stop ]; do sleep 0.2; done; rm began`;
      await deliver(bridged, 'Start a server', background(kind, loop));
      await deliver(bridged, 'Beside the server');
      expect(existsSync(began)).toBe(true);
      // Some agents open a turn of their own when the command ends.
      const { arrived } = await send(bridged, 'As it ends');
      writeFileSync(stop, '');
      await arrived();
      await until(() => !existsSync(began));
    });

    test.for(kind === 'claude' || kind === 'qwen' ? [false, true] : [kind === 'codex'])(
      'a job goes to the main conversation, not to a sub-agent (in the background: %s)',
      async (inBackground) => {
        const { on, heard, model } = bridged;
        const asked = heard(SUBTASK).length;
        on(SUBTASK, () => [sleep(8000, { text: 'Looked.' }) as any]);
        const first = await send(bridged, `Delegate ${inBackground}`, delegate(kind, inBackground));
        const second = await send(bridged, `Meanwhile ${inBackground}`);
        await first.arrived();
        await second.arrived();
        expect(heard(SUBTASK).length).toBeGreaterThan(asked);
        const turn = model.turns.find(({ prompt }) => prompt.includes(second.jobId));
        expect(turn?.earlier.join()).toContain('Row 1');
        await sleep(inBackground ? 8000 : 0);
      },
    );

    test('a job waits at the shell that the agent left, and reaches the resumed conversation', async () => {
      const { world, agent, pane, model, typed } = bridged;
      await quit(bridged);
      const { jobId, arrived } = await send(bridged, 'Resumed');
      await until(async () => (await world.state(jobId)).detail?.includes('bare shell'));
      expect(await typed(jobId)).toEqual([]);
      addHooks(bridged);
      await pane.press(quote([...agent.argv, ...RESUME[kind]]), 'Enter');
      if (kind === 'codex') {
        await pane.until(/Hooks need review/);
        await pane.press('Down');
        await pane.until(/› 2\. Trust all/);
        await accept(bridged);
      }
      await arrived();
      const turn = model.turns.find(({ prompt }) => prompt.includes(jobId));
      expect(turn?.earlier.join()).toContain('Row 1');
    });

    test("jobs in a row arrive once each through a user's slow hooks", async () => {
      const jobs = [await send(bridged, 'Hooked 1'), await send(bridged, 'Hooked 2')];
      for (const { arrived } of jobs) await arrived();
      expect([0, 1].map((at) => existsSync(join(bridged.agent.workdir, `hook${at}`)))).toEqual([
        true,
        true,
      ]);
    });
  });

  describe('with vim keys', () => {
    const bridged = bridgedAgent(kind, { allowShell: true, fromShell: true });

    test('jobs arrive whole in either mode, and after a cancel', async () => {
      const { world, agent, pane, on, submit, heard } = bridged;
      await quit(bridged);
      const file = join(agent.home, kind === 'claude' ? '.claude.json' : `.${kind}/settings.json`);
      if (kind === 'claude')
        changeSettings(file, (all) => Object.assign(all, { editorMode: 'vim' }));
      else if (kind !== 'codex')
        changeSettings(file, (all) => Object.assign(all.general, { vimMode: true }));
      const flags = kind === 'codex' ? ['-c', 'tui.vim_mode_default=true'] : [];
      await pane.press(quote([...agent.argv, ...flags]), 'Enter');
      await pane.until(/INSERT|NORMAL/);
      await deliver(bridged, 'Vim 1');

      on('Stall', () => [{ stall: true }]);
      const stalled = await submit('Stall');
      const { arrived } = await send(bridged, 'Vim 2');
      await until(() => heard(stalled).length > 0);
      await world.reaches(stalled, { status: 'running' });
      await world.cli('cancel', stalled);
      await arrived();
    });
  });
});
