import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test, type World } from '../support/world.ts';
import { KINDS, type Kind } from './agents.ts';
import { setUp } from './launch.ts';
import type { Reply } from './mock-model.ts';
import { TOKENS } from './wire-formats.ts';

const PROMPT = 'Do the work';
const ANSWER = 'It is done.\n\nGröße: "5" & more';
/** The CLIs take seconds to start, which is no part of a stall. */
const SHORT_STALL = ['--stall-timeout', '3s', '--first-output-timeout', '60s'];

interface Scene {
  /** One for each request of the turn. `ANSWER` follows them. */
  readonly replies?: readonly Reply[];
  readonly flags?: readonly string[];
  readonly agentFlags?: readonly string[];
  readonly allowShell?: boolean;
}

/** Starts the agent under `jobwire run`, which has to tell the format from the command. */
async function start(world: World, kind: Kind, scene: Scene) {
  const { replies = [], flags = [], agentFlags = [], allowShell = true } = scene;
  const { model, agent } = await setUp(
    { onTestFinished: (cleanup) => world.defer(cleanup) },
    kind,
    (turn) => replies[turn.toolResults.length] ?? { text: ANSWER },
    { allowShell },
  );
  await world.up('--no-bridge');
  const command = [...agent.headlessArgv(PROMPT), ...agentFlags];
  const argv = [...world.bin, 'run', '--json', '--timeout', '90s', ...flags, '--', ...command];
  const runner = world.spawn(argv, { env: agent.env, cwd: agent.workdir });

  /** Also checks the exit code, and that the run has left no process. */
  async function ends(code: number) {
    await runner.done;
    expect(runner.code, runner.stderr.slice(-3000) + runner.stdout).toBe(code);
    await until(() => agent.processes().length === 0, 2000);
    const output = await world.cli('output', runner.json.job_id, '--json');
    return { state: runner.json, output: output.json };
  }
  return { model, agent, runner, ends };
}

describe.for(KINDS)('%s', (kind) => {
  test('a run completes with its answer and usage', async ({ world }) => {
    const { model, ends } = await start(world, kind, { replies: [{ shell: 'echo hello' }] });
    const { state, output } = await ends(0);
    expect(state).toMatchObject({ status: 'completed', detail: 'It is done.' });
    expect(output.text).toBe(ANSWER);
    expect(model.prompts()).toEqual([PROMPT]);
    expect(state.usage).toEqual({
      input_tokens: 2 * TOKENS.input_tokens,
      output_tokens: 2 * TOKENS.output_tokens,
      cached_tokens: 0,
      cost_usd: kind === 'claude' ? expect.toSatisfy((usd) => usd > 0) : null,
    });
  });

  test('an API 400 is an error, and is not retried', async ({ world }) => {
    const scene = { replies: [{ status: 400 }], flags: ['--retries', '2'] };
    const { state, output } = await (await start(world, kind, scene)).ends(1);
    expect(state).toMatchObject({ status: 'error', attempt: 1 });
    expect(state.reason).not.toBe('no_result');
    expect(state.detail).toContain('Scripted failure');
    expect(output.error.message).toContain('has no answer');
  });

  test('a model that never speaks is timed out for its first output', async ({ world }) => {
    const flags = ['--first-output-timeout', '12s'];
    const { model, ends } = await start(world, kind, { replies: [{ stall: true }], flags });
    const { state } = await ends(2);
    expect(state).toMatchObject({ status: 'timed_out', reason: 'first_output' });
    expect(model.prompts()).toEqual([PROMPT]);
  });

  test('a stream that stalls in mid-answer is timed out, and its text is kept', async ({
    world,
  }) => {
    const { ends } = await start(world, kind, {
      replies: [{ shell: 'echo hello' }, { stall: true, after: 'So far\n\nand' }],
      flags: [...SHORT_STALL, '--retries', '1'],
      agentFlags: kind === 'claude' || kind === 'qwen' ? ['--include-partial-messages'] : [],
    });
    const { state, output } = await ends(2);
    expect(state).toMatchObject({ status: 'timed_out', reason: 'stalled', attempt: 1 });
    // Codex prints a message only when it is whole.
    if (kind === 'codex') expect(output.error.message).toContain('has no answer');
    else expect(output).toMatchObject({ text: null, partial: 'So far\n\nand' });
  });

  test('a tool that outlasts the stall limit is no stall', async ({ world }) => {
    const replies = [{ shell: 'echo begun; sleep 6; touch slept' }];
    const { agent, ends } = await start(world, kind, { replies, flags: SHORT_STALL });
    expect((await ends(0)).state).toMatchObject({ status: 'completed', stalled: false });
    expect(existsSync(join(agent.workdir, 'slept'))).toBe(true);
  });

  test('46: a run that is cancelled during a tool leaves no process', async ({ world }) => {
    const replies = [{ shell: 'touch begun; sleep 100' }];
    const { agent, ends } = await start(world, kind, { replies });
    await until(() => existsSync(join(agent.workdir, 'begun')));
    // The runner, its watchdog, the agent and the tool, at the least.
    expect(agent.processes().length).toBeGreaterThanOrEqual(4);
    await world.cli('cancel', (await world.cli('list', '--json')).json.job_id);
    expect((await ends(5)).state).toMatchObject({ status: 'cancelled' });
  });

  test('47: a refused tool call shows in the result', async ({ world }) => {
    const replies = [{ shell: 'touch ../marker', escalate: true }];
    const { agent, ends } = await start(world, kind, { replies, allowShell: false });
    const { state } = await ends(0);
    const tool =
      { codex: 'command_execution', claude: 'Bash' }[kind as string] ?? 'run_shell_command';
    expect(existsSync(join(agent.home, 'marker'))).toBe(false);
    expect(state.data.refusals).toMatchObject([{ tool }]);
    expect(state.detail).toBe(`Refused: ${tool}. It is done.`);
  });
});

describe('codex --retries', () => {
  const flags = ['--retries', '1'];

  test('a rate limit before any tool is retried', async ({ world }) => {
    const { ends } = await start(world, 'codex', { replies: [{ status: 429 }], flags });
    expect((await ends(1)).state).toMatchObject({ attempt: 2 });
  });

  test('a command that the stream leaves out is not run twice', async ({ world }) => {
    const replies = [{ shell: 'echo ran >> count; touch ../marker' }, { status: 429 }];
    const { agent, ends } = await start(world, 'codex', { replies, flags });
    expect((await ends(1)).state).toMatchObject({ attempt: 1 });
    expect(readFileSync(join(agent.workdir, 'count'), 'utf8')).toBe('ran\n');
  });
});
