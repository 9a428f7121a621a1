import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { join as quote } from 'shlex';
import { describe, expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { type Agent, KINDS, type Kind } from './agents.ts';
import { accept, type BridgedAgent, bridgedAgent } from './bridged-agent.ts';
import type { Reply } from './mock-model.ts';

const REFUSAL = 'Try harder';
const SUBTASK = 'Look around';
/** Longer than any rest or quiet after which a stop stands. */
const LONG_S = 7;

/** The user's own hook. While the file `refuse` is there, it takes its time and refuses one stop. */
function addStopHook({ kind, home }: Agent) {
  const file = join(home, `.${kind}`, kind === 'codex' ? 'hooks.json' : 'settings.json');
  const command = `rm ~/refuse 2>/dev/null || exit 0; sleep ${LONG_S}; echo ${REFUSAL} >&2; exit 2`;
  const event = kind === 'gemini' ? 'AfterAgent' : 'Stop';
  const settings = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : {};
  settings.hooks = { [event]: [{ hooks: [{ type: 'command', command }] }] };
  writeFileSync(file, JSON.stringify(settings));
}

const inBackground = (command: string): Record<Kind, Reply> => ({
  codex: { tool: 'exec_command', input: { cmd: command, yield_time_ms: 300 } },
  claude: { tool: 'Bash', input: { command, run_in_background: true } },
  gemini: { tool: 'run_shell_command', input: { command, is_background: true } },
  qwen: { tool: 'run_shell_command', input: { command, is_background: true } },
});

const TASK = { description: 'Look', prompt: SUBTASK, subagent_type: 'general-purpose' };
/** Only that of Gemini CLI cannot run in the background. */
const SUBAGENT: Record<Kind, Reply> = {
  codex: { tool: 'spawn_agent', namespace: 'multi_agent_v1', input: { message: SUBTASK } },
  claude: { tool: 'Agent', input: { ...TASK, run_in_background: true } },
  gemini: { tool: 'invoke_agent', input: { agent_name: 'generalist', prompt: SUBTASK } },
  qwen: { tool: 'agent', input: { ...TASK, run_in_background: true } },
};
const RESUME: Record<Kind, string[]> = {
  codex: ['resume', '--last'],
  claude: ['--continue'],
  gemini: ['--resume=latest'],
  qwen: ['--continue'],
};

const submit = (bridged: BridgedAgent, prompt: string) =>
  bridged.submit(prompt, '--complete-on', 'turn-end');

async function answerOf({ world }: BridgedAgent, jobId: string, patienceMs?: number) {
  await until(async () => (await world.state(jobId)).final, patienceMs);
  expect(await world.state(jobId)).toMatchObject({ status: 'completed', reason: 'turn_end' });
  return (await world.cli('output', jobId, '--json')).json.text;
}

/** The model makes `call`, says "Early", and says "Late" whenever it is woken after that. */
function callAndWait({ on }: BridgedAgent, prompt: string, call: Reply) {
  let asked = 0;
  const plan = () => Array(2).fill([call, { text: 'Early' }][asked++] ?? { text: 'Late' });
  on(prompt, plan);
  on('<task-notification>', plan);
}

function ownHook(bridged: BridgedAgent) {
  const refuseOnce = () => writeFileSync(join(bridged.agent.home, 'refuse'), '');

  test("53: the user's slow hook refuses a stop, and the next one completes the job", async () => {
    bridged.on('Write it', () => [{ text: 'Draft' }]);
    bridged.on(REFUSAL, () => [{ shell: 'ls' }, { text: 'Final' }]);
    refuseOnce();
    expect(await answerOf(bridged, await submit(bridged, 'Write it'), 60_000)).toBe('Final');
  });

  test('a request that fails after the refusal leaves the job open', async () => {
    const { world, on, heard } = bridged;
    const before = heard(REFUSAL).length;
    on(REFUSAL, () => [{ status: 400 }]);
    refuseOnce();
    const jobId = await submit(bridged, 'Write it again');
    await until(() => heard(REFUSAL).length > before);
    await world.witness(LONG_S * 1000);
    expect(await world.state(jobId)).toMatchObject({ status: 'running' });
    await world.cli('resolve', jobId, '--error');
  });
}

function backgroundWork(kind: Kind, bridged: BridgedAgent) {
  // Codex and Gemini CLI sleep on when background work ends, so their first stop is the last.
  const lastWord = kind === 'claude' || kind === 'qwen' ? 'Late' : 'Early';

  test('52: a command in the background', async () => {
    callAndWait(bridged, 'Build it', inBackground(`sleep ${LONG_S}; echo built`)[kind]);
    expect(await answerOf(bridged, await submit(bridged, 'Build it'))).toBe(lastWord);
  });

  test("a sub-agent's prompt and answer are not the job's", async () => {
    const finish = { tool: 'complete_task', input: { result: { response: 'Seen' } } };
    const steps = [{ shell: `ls; sleep ${LONG_S}` }, kind === 'gemini' ? finish : { text: 'Seen' }];
    bridged.on(SUBTASK, () => steps);
    callAndWait(bridged, 'Hand it on', SUBAGENT[kind]);
    expect(await answerOf(bridged, await submit(bridged, 'Hand it on'), 60_000)).toBe(lastWord);
    // Codex would put the news of a sub-agent that ends later after the next job's prompt.
    const isLastStep = ({ prompt, toolResults }) => prompt.includes(SUBTASK) && toolResults[0];
    await until(() => bridged.model.turns.some(isLastStep));
  });

  test.runIf(kind === 'qwen')('a monitor', async () => {
    writeFileSync(join(bridged.agent.workdir, 'watch.sh'), `sleep ${LONG_S}`);
    callAndWait(bridged, 'Watch it', { tool: 'monitor', input: { command: 'sh watch.sh' } });
    expect(await answerOf(bridged, await submit(bridged, 'Watch it'))).toBe('Late');
  });

  test.runIf(kind === 'claude')('a timer', async () => {
    const input = { delaySeconds: 60, reason: 'To wait', prompt: 'Wake up', noop: false };
    callAndWait(bridged, 'Sleep on it', { tool: 'ScheduleWakeup', input });
    bridged.on('Wake up', () => [{ text: 'Awake' }]);
    expect(await answerOf(bridged, await submit(bridged, 'Sleep on it'), 180_000)).toBe('Awake');
  });

  test('a server that an earlier job left does not hold up the next', async () => {
    const { world, on, model } = bridged;
    on('Serve it', () => [inBackground('sleep 600; echo over')[kind], { text: 'Serving' }]);
    const first = await submit(bridged, 'Serve it');
    await until(() =>
      model.turns.some((turn) => turn.prompt.includes(first) && turn.toolResults[0]),
    );
    await world.cli('resolve', first, '--completed');
    on('Next job', () => [{ text: 'Next' }]);
    expect(await answerOf(bridged, await submit(bridged, 'Next job'))).toBe('Next');
  });
}

function resuming(kind: Kind, bridged: BridgedAgent) {
  test('a conversation that is closed in mid-job and resumed completes it', async () => {
    const { world, agent, pane, on, heard } = bridged;
    on('Long job', () => [{ shell: 'ls' }, { status: 400 }]);
    on('continue', () => [{ text: 'Resumed' }]);
    const jobId = await submit(bridged, 'Long job');
    await until(() => heard(jobId).length > 0);
    await pane.until(/Scripted failure/);
    await world.witness(2000);
    await pane.submit('/quit');
    await world.reaches(jobId, { status: 'lost' });
    await pane.tmux('send-keys', `clear; ${quote([...agent.argv, ...RESUME[kind]])}`, 'Enter');
    const inspect = () => world.cli('bridge', 'inspect', `tmux:${kind}`, '--json');
    await until(async () => (await inspect()).json?.ready, 60_000);
    // Gemini CLI shows its prompt a while before it has loaded the conversation and its hooks.
    await world.witness(5000);
    await pane.paste('continue');
    await accept(bridged);
    expect(await answerOf(bridged, jobId)).toBe('Resumed');
  });
}

describe.for(KINDS)('%s', (kind) => {
  const options = { hooks: [], allowShell: true, fromShell: true, prepare: addStopHook };
  const bridged = bridgedAgent(kind, options);
  test.runIf(kind === 'codex')('the hooks are trusted', async () => {
    await bridged.pane.until(/Hooks need review/);
    await bridged.pane.press('Down');
    await bridged.pane.until(/› 2\. Trust all/);
    await accept(bridged);
  });
  resuming(kind, bridged);
  ownHook(bridged);
  backgroundWork(kind, bridged);
});
