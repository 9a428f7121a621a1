import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test, type World } from '../support/world.ts';
import { KINDS, type Kind } from './agents.ts';
import { setUp } from './launch.ts';
import type { Reply, Turn } from './mock-model.ts';
import { TOKENS } from './wire-formats.ts';

type Step = Reply | ((turn: Turn) => Reply | Promise<Reply>);

const SUBTASK = 'Look around';
const DRAFT = { text: 'Draft' };
const DONE = { text: 'Done' };
const REFUSED = { status: 400 };
const COMPLETED = { code: 0, status: 'completed', answer: 'Done' };
const FAILED = { code: 1, reason: null, detail: expect.stringContaining('Scripted failure') };

const delayed = (ms: number, reply: Reply) => () => sleep(ms, reply);

function background(kind: Kind, command: string, more = {}): Reply {
  if (kind === 'codex')
    return { tool: 'exec_command', input: { cmd: command, yield_time_ms: 300 } };
  if (kind === 'claude')
    return { tool: 'Bash', input: { command, run_in_background: true, ...more } };
  return { tool: 'run_shell_command', input: { command, is_background: true } };
}

/** The calls that start a subagent and, unless it is to run in the background, wait for it. */
function delegate(kind: Kind, run_in_background: boolean): Step[] {
  if (kind === 'gemini') {
    return [{ tool: 'invoke_agent', input: { agent_name: 'generalist', prompt: SUBTASK } }];
  }
  if (kind === 'codex') {
    const call = (tool: string, input: object) => ({ tool, input, namespace: 'multi_agent_v1' });
    const wait = ({ toolResults }: Turn) =>
      call('wait_agent', { targets: [JSON.parse(toolResults[0]).agent_id] });
    return [call('spawn_agent', { message: SUBTASK }), ...(run_in_background ? [] : [wait])];
  }
  const input = { description: 'Look', prompt: SUBTASK, subagent_type: 'general-purpose' };
  return [{ tool: kind === 'claude' ? 'Agent' : 'agent', input: { ...input, run_in_background } }];
}

/** The agent's requests get the `steps` in order, and the last of them from then on. */
async function stage(world: World, kind: Kind, steps: Step[], subagent: Step = DRAFT, env = {}) {
  let asked = 0;
  const { model, agent } = await setUp(
    { onTestFinished: (cleanup) => world.defer(cleanup) },
    kind,
    (turn) => {
      const isSubagent = turn.prompt.includes(SUBTASK) && !turn.prompt.includes('notification');
      const step = isSubagent ? subagent : steps[Math.min(asked++, steps.length - 1)];
      return typeof step === 'function' ? step(turn) : step;
    },
    { allowShell: true, env },
  );
  await world.up('--no-bridge');
  const fresh = agent.headlessArgv('Do the work');
  const resumed =
    kind === 'codex'
      ? [...agent.argv, 'exec', '--json', 'resume', '--last', 'Go on']
      : [...agent.headlessArgv('Go on'), kind === 'gemini' ? '--resume=latest' : '--continue'];

  function addHook(event: 'Stop' | 'UserPromptSubmit', command: string) {
    const file = join(agent.home, `.${kind}`, kind === 'codex' ? 'hooks.json' : 'settings.json');
    const name =
      kind === 'gemini' ? { Stop: 'AfterAgent', UserPromptSubmit: 'BeforeAgent' }[event] : event;
    const settings = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : {};
    const hooks = { [name]: [{ hooks: [{ type: 'command', command }] }] };
    writeFileSync(file, JSON.stringify({ ...settings, hooks }));
    // Codex runs a new hook only after a review, which a headless run cannot show.
    if (kind === 'codex') fresh.push('--dangerously-bypass-hook-trust');
  }

  const start = (command: string[], ...flags: string[]) =>
    world.spawn([...world.bin, 'run', '--json', '--timeout', '150s', ...flags, '--', ...command], {
      env: agent.env,
      cwd: agent.workdir,
    });

  /** Also checks that the run has left no process. */
  async function run(command = fresh, ...flags: string[]) {
    const { code, json, stderr } = await start(command, ...flags).done;
    await until(() => agent.processes().length === 0, 2000);
    const output = await world.cli('output', json.job_id, '--json');
    return { ...json, code, answer: output.json.text, stream: stderr };
  }
  return { model, agent, fresh, resumed, addHook, start, run };
}

const BLOCK = `echo '{"decision":"block","reason":"Not yet"}'`;

describe.for(KINDS)('%s', (kind) => {
  test("the answer is the one that the user's Stop hook lets stand", async ({ world }) => {
    const { addHook, run } = await stage(world, kind, [DRAFT, delayed(6000, DONE)]);
    addHook('Stop', `test -e ~/refused && exit 0; touch ~/refused; ${BLOCK}`);
    const answer = { gemini: 'Draft\n\nDone', qwen: 'DraftDone' }[kind as string] ?? 'Done';
    expect(await run()).toMatchObject({ ...COMPLETED, answer });
  });

  test("a prompt that the user's hook refuses is an error", async ({ world }) => {
    const { model, addHook, run } = await stage(world, kind, [DONE]);
    addHook('UserPromptSubmit', BLOCK);
    expect(await run()).toMatchObject({ code: 1, detail: expect.stringContaining('hook') });
    expect(model.turns).toEqual([]);
  });

  test("a subagent's failure is not the run's", async ({ world }) => {
    const { model, run } = await stage(world, kind, [...delegate(kind, false), DONE], REFUSED);
    expect(await run()).toMatchObject(COMPLETED);
    expect(model.prompts()).toContainEqual(expect.stringContaining(SUBTASK));
  });

  test('a server that is left running ends with the run, which can be resumed', async ({
    world,
  }) => {
    // Claude Code waits for the command's time limit, and then tells its model.
    const server = background(kind, 'touch served; sleep 300', { timeout: 8000 });
    const steps = [server, ...(kind === 'claude' ? [DRAFT] : []), delayed(1000, DONE)];
    const { agent, model, resumed, run } = await stage(world, kind, [...steps, { text: 'More' }]);
    expect(await run()).toMatchObject(COMPLETED);
    expect(existsSync(join(agent.workdir, 'served'))).toBe(true);

    const { usage, ...second } = await run(resumed);
    expect(second).toMatchObject({ ...COMPLETED, answer: 'More' });
    expect(model.turns.at(-1)?.earlier).toContain('Do the work');
    // Codex and Qwen Code give only a total for the whole conversation.
    if (kind === 'codex' || kind === 'qwen') {
      expect(usage.input_tokens).toBeGreaterThanOrEqual(3 * TOKENS.input_tokens);
    } else expect(usage.input_tokens).toBe(TOKENS.input_tokens);
  });

  test('a command that hangs after the result is ended', async ({ world }) => {
    const { fresh, run } = await stage(world, kind, [DONE]);
    const hanging = ['sh', '-c', '"$@"; sleep 300', 'sh', ...fresh];
    const ended = { ...COMPLETED, data: { signal: 'SIGTERM' } };
    const outcome = await run(hanging, '--format', kind);
    expect(outcome).toMatchObject(ended);
    expect(outcome.late).toBe(false);
  });
});

describe.for(['claude', 'qwen'] as const)('%s with a subagent in the background', (kind) => {
  test.for([
    ['answer', DONE, COMPLETED],
    ['failure', REFUSED, FAILED],
  ] as const)('the %s that follows it decides', async ([, last, outcome], { world }) => {
    const steps = [...delegate(kind, true), DRAFT, last];
    const { run } = await stage(world, kind, steps, delayed(7000, { text: 'Seen' }));
    expect(await run()).toMatchObject(outcome);
  });

  test('with several, the answer that follows the last decides', async ({ world }) => {
    const delaysMs = [3000, 3000, 6000, 12_000];
    let reports = 0;
    const steps = [
      ...delaysMs.flatMap(() => delegate(kind, true)),
      () => (reports === 4 ? DONE : DRAFT),
    ];
    const { fresh, run } = await stage(world, kind, steps, async () => {
      await sleep(delaysMs.shift());
      return { text: `Report ${++reports}` };
    });
    expect(await run([...fresh, '--include-partial-messages'])).toMatchObject(COMPLETED);
  });
});

test('codex does not wait for a subagent in the background', async ({ world }) => {
  const { run } = await stage(world, 'codex', [...delegate('codex', true), DONE], { stall: true });
  expect(await run()).toMatchObject(COMPLETED);
});

describe('claude alone', () => {
  test.for([
    ['command', 'answer', DONE, COMPLETED],
    ['command', 'failure', REFUSED, FAILED],
    ['subagent', 'answer', DONE, COMPLETED],
  ] as const)(
    'on resuming with a %s left over, the %s of the prompt decides',
    async ([task, , last, outcome], { world }) => {
      const [begin] =
        task === 'command' ? [background('claude', 'sleep 300')] : delegate('claude', true);
      const { agent, fresh, resumed, addHook, start, run } = await stage(
        world,
        'claude',
        [begin, DRAFT, last],
        { stall: true },
      );
      const first = start(fresh);
      await until(() => first.stderr.includes('Draft'));
      // The conversation is saved a moment after the answer, and a crash leaves its task open.
      await sleep(1500);
      for (const pid of agent.processes()) {
        const isAgent = readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(fresh[0]);
        if (isAgent) process.kill(pid, 'SIGKILL');
      }
      expect((await first.done).json).toMatchObject({ status: 'error', reason: 'no_result' });

      addHook('UserPromptSubmit', 'sleep 6');
      const { stream, ...second } = await run(resumed);
      expect(stream).toContain('"num_turns":0');
      expect(second).toMatchObject(outcome);
    },
  );

  test('a slow hook before the turn that a task begins is waited for', async ({ world }) => {
    const steps = [background('claude', 'sleep 1'), delayed(3000, DRAFT), DONE];
    const { addHook, run } = await stage(world, 'claude', steps);
    addHook('UserPromptSubmit', 'sleep 7');
    const usage = { input_tokens: 3 * TOKENS.input_tokens };
    expect(await run()).toMatchObject({ ...COMPLETED, usage });
  });

  const abandoned = [...delegate('claude', true), DRAFT];

  test('a subagent that the CLI gives up on is an error', async ({ world }) => {
    const env = { CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS: '2000' };
    const { run } = await stage(world, 'claude', abandoned, { stall: true }, env);
    expect(await run()).toMatchObject({ code: 1, detail: expect.stringContaining('subagent') });
  });

  test('a subagent that stalls is a stall, though a result follows', async ({ world }) => {
    const { fresh, run } = await stage(world, 'claude', abandoned, { stall: true });
    const outcome = await run(fresh, '--stall-timeout', '4s', '--first-output-timeout', '60s');
    expect(outcome).toMatchObject({ code: 2, reason: 'stalled' });
  });
});
