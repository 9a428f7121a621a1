import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test, type World } from '../support/world.ts';
import { hookOf, promptOf } from './calls.ts';

const TURN_END = ['--complete-on', 'turn-end'];
const RUNNING = { background_tasks: [{ id: 'b7x2', status: 'running' }] };
const NOTIFICATION = '<task-notification>\n<task-id>b7x2</task-id>\n</task-notification>';

const answerOf = async (world: World, id: string) => (await (await world.client()).output(id)).text;

async function expectAnswer(world: World, id: string, answer: string) {
  await world.reaches(id, { status: 'completed', reason: 'turn_end' });
  expect(await answerOf(world, id)).toBe(answer);
}

/** A job whose agent has taken its prompt, and is busy if it has a pane. */
async function begin(world: World, where = 'in a pane') {
  const agent = where === 'in a pane' ? await world.tmuxAgent('work', 'codex') : undefined;
  const up = await world.up(...(agent ? [] : ['--no-bridge']));
  const target = agent ? ['--agent-session', 'tmux:work', '--agent', 'codex'] : [];
  const id = await world.submit(...TURN_END, ...target);
  const prompt = agent ? await until(() => agent.messages[0]) : promptOf(world, id);
  const hook = hookOf(world, 'claude', 's');
  await hook('UserPromptSubmit', { prompt });
  return { agent, up, id, hook };
}

describe.concurrent('the stop that stands', () => {
  test('incident 52: a background task wakes the agent, whose last answer counts', async ({
    world,
  }) => {
    const { agent, id, hook } = await begin(world);
    await hook('Stop', { last_assistant_message: 'Waiting', ...RUNNING });
    await hook('UserPromptSubmit', { prompt: NOTIFICATION });
    await hook('Stop', { last_assistant_message: 'Final', background_tasks: [] });
    agent.answer('• Final');
    await expectAnswer(world, id, 'Final');
  });

  test.for(['in a pane', 'with no pane or bridge'])(
    'incident 53: another hook refuses a stop, %s',
    async (where, { world }) => {
      const { agent, id, hook } = await begin(world, where);
      await hook('Stop', { last_assistant_message: 'Draft' });
      // Only a pane shows that a slow hook is still at work.
      if (!agent) await hook('PreToolUse', { tool_name: 'Bash' });
      await world.witness(6000);
      await hook('Stop', { last_assistant_message: 'Final', stop_hook_active: true });
      agent?.answer('• Final');
      await expectAnswer(world, id, 'Final');
    },
  );

  test('a stop outlasts the mesh and the pane', async ({ world }) => {
    const { up, id, hook } = await begin(world);
    await up.kill('SIGKILL');
    await hook('Stop', { last_assistant_message: 'Final' });
    await world.tmux('kill-server');
    await world.up();
    await expectAnswer(world, id, 'Final');
    expect(await world.statuses(id)).not.toContain('lost');
  });

  test('the report of a released hook completes a job at once', async ({ world }) => {
    const { id } = await begin(world);
    await world.emit(id, 'progress', { hook: 'turn_ended', result: 'Final' });
    await expectAnswer(world, id, 'Final');
  });
});

// NOTE stands for the job's prompt. A step without an event is a record in the transcript.
const say = (prompt: string, more = {}) => ({ event: 'UserPromptSubmit', prompt, ...more });
const stop = (text: string, more = {}) => ({
  event: 'Stop',
  last_assistant_message: text,
  ...more,
});
const START = say('NOTE', { prompt_id: 'p1' });
const [DRAFT, FINAL] = [stop('Draft', { prompt_id: 'p1' }), stop('Final')];
const TOOL = { event: 'PreToolUse', tool_name: 'Bash' };
const END = { event: 'SessionEnd' };
const SUBAGENT = { agent_id: 'a1' };
const TIMER = { id: 'c1', prompt: 'Check the build' };
const qwenShell = (pid: number) => ({
  output: `Background shell started.\nid: bg_1\npid: ${pid}\n`,
});
const QWEN_MONITOR = { output: 'Monitor started.\nid: mon_1\ncommand: make' };
const monitorIs = (status: string) => ({
  text: `<task-notification>\n<task-id>mon_1</task-id>\n<status>${status}</status>`,
});
const geminiStop = (content: string) => [{ type: 'gemini', content }, { event: 'AfterAgent' }];
const geminiSay = (prompt: string) => ({ event: 'BeforeAgent', prompt });

// biome-ignore format: a conversation is easier to follow on one line
const CONVERSATIONS: [string, string, object[], string | null][] = [
  ['claude', 'a task ends just before a stop', [START, DRAFT, say(NOTIFICATION), FINAL], 'Final'],
  ['claude', 'a teammate writes', [START, say('<teammate-message id="a">Hi'), FINAL], 'Final'],
  ['claude', 'a timer wakes it', [START, stop('Later', { session_crons: [TIMER] }), say(TIMER.prompt), FINAL], 'Final'],
  ['claude', 'an earlier job left a server', [{ text: 'ID: b7x2' }, START, stop('Final', RUNNING)], 'Final'],
  ['claude', 'its own task still runs', [START, { text: 'ID: b7x2' }, stop('Draft', RUNNING)], null],
  ['claude', 'a stop is refused and nothing follows', [START, DRAFT, { content: 'Stop hook feedback:\nNo' }], null],
  ['claude', 'a person interrupts the other hook', [START, DRAFT, { event: 'Interrupt' }], null],
  ['claude', 'a task wakes it after an interrupt', [START, { event: 'Interrupt' }, say(NOTIFICATION), DRAFT], null],
  ['claude', 'it is resumed', [START, END, say(NOTIFICATION), DRAFT, say('continue'), FINAL], 'Final'],
  ['claude', 'a person asks next', [START, FINAL, say('<b>Why?</b>'), DRAFT], 'Final'],
  ['claude', 'a person runs a command', [START, say('/review'), DRAFT], null],
  ['claude', 'it passes its prompt to another agent', [START, say('NOTE', { session_id: 'x' }), stop('Draft', { session_id: 'x' }), { ...END, session_id: 'x' }, FINAL], 'Final'],
  ['claude', 'a notification elsewhere quotes its note', [say('<task-notification>\nNOTE'), DRAFT], null],
  ['codex', 'a sub-agent gets a prompt and works on', [START, say('Look', SUBAGENT), FINAL, { ...TOOL, ...SUBAGENT }], 'Final'],
  ['codex', 'a sub-agent stops', [START, stop('Draft', SUBAGENT)], null],
  ['codex', 'the request after a refusal fails', [START, DRAFT, { text: '<hook_prompt hook_run_id="1">No' }], null],
  ['gemini', 'a refusal comes as a prompt', [geminiSay('NOTE'), ...geminiStop('Draft'), { content: 'Agent execution blocked: No' }, geminiSay('No'), ...geminiStop('Final')], 'Final'],
  ['gemini', 'a person asks next', [geminiSay('NOTE'), ...geminiStop('Final'), geminiSay('Why?'), ...geminiStop('Draft')], 'Final'],
  ['qwen', 'a refusal comes as a prompt', [START, DRAFT, say('No', { prompt_id: 'p1' }), FINAL], 'Final'],
  ['qwen', 'a person takes over after Escape', [START, say('Why?', { prompt_id: 'p2' }), DRAFT], null],
  ['qwen', 'a person steers', [START, say('Why?', { prompt_id: 'p1', submitted_prompt: 'Why?' }), DRAFT], null],
  ['qwen', 'it tends its memory after the turn', [START, FINAL, TOOL], 'Final'],
  ['qwen', 'its shell still runs', [START, qwenShell(process.pid), DRAFT], null],
  ['qwen', 'an earlier job left a shell', [qwenShell(process.pid), START, FINAL], 'Final'],
  ['qwen', 'a monitor wakes it twice', [START, QWEN_MONITOR, monitorIs('running'), DRAFT, END, say('continue'), monitorIs('completed'), FINAL], 'Final'],
];

test('only the last word of its own conversation completes a job', async ({ world }) => {
  await world.up('--no-bridge');
  const mesh = await world.client();
  const outcomes = [];
  for (const [agent, name, steps] of CONVERSATIONS) {
    const wanted = { prompt: name, completeOn: 'turn-end', workdir: world.workdir } as const;
    const { job_id: id } = await mesh.submit(wanted);
    // As if a bridge saw a busy pane, so that no time that passes decides anything.
    writeFileSync(join(world.workdir, '.jobwire/jobs', `${id}+watched`), '');
    const transcript_path = join(world.dir, `${id}.jsonl`);
    const hook = hookOf(world, agent, id);
    for (const { event, ...fields } of [...steps, END] as any[]) {
      const prompt = fields.prompt?.replace('NOTE', () => promptOf(world, id));
      const record = JSON.stringify({ ...fields, timestamp: new Date() });
      if (event) await hook(event, { ...fields, prompt, transcript_path });
      else appendFileSync(transcript_path, `${record}\n`);
    }
    // Reports are judged in order, so this one's turn comes after the hook's.
    await world.witness(1);
    outcomes.push([agent, name, await answerOf(world, id)]);
  }
  expect(outcomes).toEqual(CONVERSATIONS.map(([agent, name, , answer]) => [agent, name, answer]));
}, 180_000);
