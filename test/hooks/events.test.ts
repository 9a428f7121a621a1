import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import {
  carryOnOutput,
  MAX_DESCRIPTION_BYTES,
  parseHookInput,
  permissionOutput,
} from '../../agents-bridge/hooks/events.ts';

const recorded = (agent, event) =>
  readFileSync(new URL(`../fixtures/hooks/${agent}/${event}.json`, import.meta.url), 'utf8');
const parse = (agent, hook_event_name, fields) =>
  parseHookInput(agent, JSON.stringify({ hook_event_name, ...fields }));

const EXPECTED = {
  UserPromptSubmit: { type: 'prompt', text: 'What is 2 + 2?' },
  PreToolUse: { type: 'tool', tool: 'Bash', finished: false },
  PostToolUse: { type: 'tool', tool: 'Bash', finished: true },
  PermissionRequest: {
    type: 'permission',
    description: 'Bash: touch /home/user/marker.txt',
    canDecide: true,
  },
  Stop: {
    type: 'turn_ended',
    lastMessage: 'The answer is 4.',
    stopHookActive: false,
    awaited: [],
  },
  Interrupt: { type: 'interrupted' },
  SessionEnd: { type: 'session_ended' },
  SessionStart: { type: 'other' },
};

test.each([
  ...['claude', 'codex'].flatMap((agent) =>
    Object.entries(EXPECTED).map((each) => [agent, ...each]),
  ),
  ['claude', 'Notification', { type: 'permission', canDecide: false }],
  [
    'claude',
    'StopFailure',
    { type: 'turn_failed', error: 'API Error: 400 Bad request', transient: false },
  ],
])('recorded from %s: %s', (agent, event, expected) => {
  const text = recorded(agent, event);
  const { session_id: sessionId, transcript_path: transcript } = JSON.parse(text);
  const origin = { sessionId, transcript, bySubagent: false };
  expect(parseHookInput(agent, `\uFEFF${text}`)).toMatchObject({ ...expected, ...origin });
});

test.each([
  ['gemini', 'BeforeAgent', { prompt: 'Hi' }, { type: 'prompt', text: 'Hi' }],
  [
    'gemini',
    'AfterAgent',
    { prompt_response: 'Bye', stop_hook_active: true },
    { lastMessage: 'Bye', stopHookActive: true },
  ],
  [
    'gemini',
    'Notification',
    { notification_type: 'ToolPermission', message: 'Run?', details: { command: 'ls' } },
    { description: 'Run?: ls', canDecide: false },
  ],
  ['gemini', 'AfterAgent', { prompt_response: '[no response text]' }, { type: 'turn_failed' }],
  ['qwen', 'Notification', { notification_type: 'idle_prompt' }, { type: 'other' }],
  [
    'qwen',
    'Stop',
    {
      background_tasks: [
        { id: 'a', status: 'running' },
        { id: 'b', status: 'completed' },
      ],
    },
    { awaited: ['a'] },
  ],
  ['qwen', 'StopFailure', { error: 'rate_limit' }, { type: 'turn_failed', transient: true }],
])('as documented by %s: %s', (agent, event, fields, expected) => {
  expect(parse(agent, event, fields)).toMatchObject(expected);
});

test('a description is one short line, without control characters, that shows its cut', () => {
  const tool_input = { command: `a\nb\u001b[2J${'é'.repeat(900)}` };
  const { description } = parse('claude', 'PermissionRequest', { tool_input });
  expect(description).toMatch(/^a ⏎ b \[2Jé+…$/);
  expect(Buffer.byteLength(description)).toBeLessThanOrEqual(MAX_DESCRIPTION_BYTES);
});

test('no input throws', () => {
  const odd = fc.jsonValue();
  const input = fc.record({
    hook_event_name: fc.constantFrom(...Object.keys(EXPECTED)),
    session_id: odd,
    tool_input: odd,
    background_tasks: odd,
  });
  fc.assert(
    fc.property(
      fc.oneof(
        fc.string(),
        fc.json(),
        input.map((each) => JSON.stringify(each)),
      ),
      (text) => typeof parseHookInput('claude', text).sessionId === 'string',
    ),
    { seed: 4 },
  );
});

test('answers are in the words of each agent', () => {
  expect(JSON.parse(carryOnOutput('codex', 'Report'))).toEqual({
    decision: 'block',
    reason: 'Report',
  });
  expect(JSON.parse(carryOnOutput('gemini', 'Report')).decision).toBe('deny');
  const decision = { behavior: 'deny', message: 'No' } as const;
  expect(JSON.parse(permissionOutput('claude', decision))).toEqual({
    hookSpecificOutput: { hookEventName: 'PermissionRequest', decision },
  });
  expect(permissionOutput('gemini', { behavior: 'allow' })).toBe('');
});

const CALL = { type: 'gemini', content: 'Looking.', toolCalls: [{ name: 'run_shell_command' }] };
const TOOL_RESULT = { type: 'user', content: [{ functionResponse: { output: 'x'.repeat(3e6) } }] };
const ANSWER = { type: 'gemini', content: 'Half a word.' };

test.each([
  ['an answer', [CALL, TOOL_RESULT, ANSWER], { type: 'turn_ended', lastMessage: 'Half a word.' }],
  ['an empty answer', [{ type: 'gemini', content: [] }], { type: 'turn_ended', lastMessage: '' }],
  [
    'an error',
    [CALL, { type: 'error', content: '[API Error: 400]' }, { type: 'info' }],
    { type: 'turn_failed', error: '[API Error: 400]' },
  ],
  ['a tool call', [CALL], { type: 'turn_failed' }],
  ["a tool's result", [CALL, { type: 'user', content: [] }], { type: 'turn_failed' }],
  ['a prompt taken back', [ANSWER, { $rewindTo: 'id' }], { type: 'turn_failed' }],
])("gemini's turn is judged by a transcript that ends in %s", (_, records, expected) => {
  const folder = mkdtempSync(join(tmpdir(), 'jobwire-transcript-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const transcript_path = join(folder, 'session.jsonl');
  const lines = [...records, { $set: {} }].map((record) => `${JSON.stringify(record)}\n`);
  writeFileSync(transcript_path, lines.join(''));
  const input = { transcript_path, prompt_response: 'Looking. \nHalf a word. rd.' };
  expect(parse('gemini', 'AfterAgent', input)).toMatchObject(expected);
});
