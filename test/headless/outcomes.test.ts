import { describe, expect, test } from 'vitest';
import { createDecoder } from '../../agents-bridge/headless/decoders/index.ts';
import { api, claude, decode, jsonl, sse } from './streams.ts';

const { init, says, success, failure, empty, stray, started, ended } = claude;
const DONE = { ok: true, text: 'Done' };
const UNFINISHED = { ok: false, reported: false };
const failed = (words: string) => ({
  ok: false,
  reported: true,
  error: expect.stringContaining(words),
});

/** Only the last result of a stream counts. */
function decides(format: string, cases: Record<string, [object[], object]>) {
  const write = format === 'anthropic-sse' ? sse : jsonl;
  test.each(Object.entries(cases))(`${format}: %s`, (_, [lines, outcome]) => {
    expect(decode(format, write(...lines)).result).toMatchObject(outcome);
  });
}

const turn = (text: string) => [init, says(text), success(text)];
const NEWS = { origin: { kind: 'task-notification' } };
const resumed = [ended('stopped'), init, { ...empty, ...NEWS }];
const withShell = [init, started('local_bash'), says('Draft'), success('Draft')];
const withSubagent = [init, started('local_agent'), says('Draft')];
const calls = (name: string) => ({
  type: 'assistant',
  message: { content: [{ type: 'tool_use', id: 'call', name }] },
});
const returned = {
  type: 'user',
  message: { content: [{ type: 'tool_result', tool_use_id: 'call' }] },
};

decides('claude', {
  'a resumed conversation answers': [[...resumed, ...turn('Done')], DONE],
  'a resumed conversation fails': [[...resumed, init, failure('Down')], failed('Down')],
  'a resumed conversation never gets to the prompt': [resumed, UNFINISHED],
  'an empty result that names no origin is no answer': [[init, empty], UNFINISHED],
  'what the model says of an old task is no answer': [
    [ended('stopped'), init, says('Old'), success('Old', NEWS)],
    UNFINISHED,
  ],
  'a stray error before the turn': [[stray, ...turn('Done')], DONE],
  'a stray error after it': [[...turn('Done'), stray], DONE],
  'a stray error with an init of its own': [[...turn('Done'), init, stray], DONE],
  'an empty result after an answer': [[init, says('Hm'), success('Done'), empty], DONE],
  'an empty result after a failure': [[init, failure('Down'), empty], failed('Down')],
  'an error of no turns is the outcome when it is all there is': [[stray], failed('Stray')],
  'such an error cuts a later turn short': [
    [...turn('Draft'), init, says('More'), stray],
    failed('Stray'),
  ],
  'a background command leads to the answer': [
    [...withShell, ended('completed'), init, says('Done'), success('Done', NEWS)],
    DONE,
  ],
  'the turn after a background command fails': [
    [...withShell, ended('completed'), init, failure('Down', NEWS)],
    failed('Down'),
  ],
  'that turn begins and never ends': [[...withShell, ended('completed'), init], UNFINISHED],
  "a subagent's result is not the run's": [
    [init, says('Sub', 'call'), success('Sub', { parent_tool_use_id: 'call' })],
    UNFINISHED,
  ],
  'results that were held back for a subagent come together': [
    [...withSubagent, ended('completed'), init, says('Done'), success('Draft'), success('Done')],
    DONE,
  ],
  'only the first of them comes': [
    [...withSubagent, ended('completed'), init, success('Draft')],
    UNFINISHED,
  ],
  'the CLI exits with a subagent at work': [[...withSubagent, success('Draft')], UNFINISHED],
  'the CLI gives up on a subagent': [
    [...withSubagent, ended('stopped'), success('Draft')],
    failed('stopped a subagent'),
  ],
  'the model stops a subagent and answers': [
    [...withSubagent, ended('stopped'), says('Done'), success('Done')],
    DONE,
  ],
  'a Stop hook refuses the draft': [
    [init, says('Draft'), { type: 'user', isSynthetic: true }, says('Done'), success('Done')],
    DONE,
  ],
  'a hook refuses the prompt': [
    [init, { ...empty, result: 'Not here', prompt_ending: { kind: 'blocked_by_hook' } }],
    failed('Not here'),
  ],
  'a slash command takes no turn': [[init, { ...empty, result: 'Done' }], DONE],
  'and may print nothing': [[init, { ...empty, local_command: 'compact' }], { ok: true, text: '' }],
});

decides('qwen', {
  'a subagent fails, and the turn goes on': [
    [init, calls('agent'), stray, returned, says('Done'), success('Done')],
    DONE,
  ],
  'a subagent fails, and the turn is then cut short': [
    [init, calls('agent'), stray, returned, says('So')],
    UNFINISHED,
  ],
  'a stray error after the answer': [[...turn('Done'), stray], DONE],
  'a hook refuses the prompt': [[init, success('')], failed('hook')],
  'a turn of tool calls needs no words': [
    [init, calls('edit'), returned, success('')],
    { ok: true },
  ],
});

const begun = { type: 'turn.started' };
const completed = { type: 'turn.completed' };
const turnFailed = { type: 'turn.failed', error: { message: 'Down' } };
const item = (fields: object) => ({ type: 'item.completed', item: fields });
const message = (text: string) => item({ type: 'agent_message', text });
const server = { type: 'item.started', item: { id: 'server', type: 'command_execution' } };
const subagent = item({ type: 'collab_tool_call', agents_states: { a: { status: 'errored' } } });

decides('codex', {
  'a Stop hook refuses the draft': [[begun, message('Draft'), message('Done'), completed], DONE],
  'a hook refuses the prompt': [[begun, item({ type: 'error' }), completed], failed('hook')],
  'a subagent fails': [[begun, subagent, message('Done'), completed], DONE],
  'a server is left running': [[begun, server, message('Done'), completed], DONE],
  'a stray failure after the turn': [[begun, message('Done'), completed, turnFailed], DONE],
  'a stray success after a failure': [[begun, turnFailed, completed], failed('Down')],
  'a second thread never gets to its turn': [
    [begun, message('Draft'), completed, { type: 'thread.started' }],
    UNFINISHED,
  ],
});

const text = (content: string) => ({ type: 'message', role: 'assistant', content });
const blocked = { type: 'error', severity: 'warning', message: 'Agent execution blocked: No' };
const fine = { type: 'result', status: 'success' };
const broken = { type: 'result', status: 'error', error: { message: 'Down' } };

decides('gemini', {
  'a Stop hook refuses the draft': [
    [text('Draft'), blocked, text('Done'), fine],
    { ok: true, text: 'Draft\n\nDone' },
  ],
  'a hook refuses the prompt': [[{ type: 'message', role: 'user' }, blocked, fine], failed('hook')],
  'a stray failure after the result': [[text('Done'), fine, broken], DONE],
  'a stray success after a failure': [[text('So'), broken, fine], failed('Down')],
  'a second turn never ends': [[text('Draft'), fine, text('More')], UNFINISHED],
});

const reply = [api.start(), api.text('Done')];
decides('anthropic-sse', {
  'a message that calls a tool is not the end': [
    [...reply, api.tool('call'), api.ending('tool_use'), api.stop],
    UNFINISHED,
  ],
  'the request after a message fails': [
    [...reply, api.stop, { type: 'error', error: { message: 'Down' } }],
    failed('Down'),
  ],
});

describe('what a silence means', () => {
  const running = (format: string, ...lines: object[]) => {
    const events: any[] = createDecoder(format).push(Buffer.from(jsonl(...lines)));
    const last = new Map(events.map(({ id, type }) => [id, type]));
    return [...last.values()].includes('tool_start');
  };

  test('a wake-up that the model has set is awaited like a tool, until it comes', () => {
    const set = [init, calls('ScheduleWakeup'), returned, success('Draft')];
    expect(running('claude', ...set)).toBe(true);
    expect(running('claude', ...set, ...turn('Done'))).toBe(false);
  });

  test("so is Qwen Code's background subagent, which prints nothing", () => {
    const task = (subtype: string) => ({ type: 'system', subtype, data: { task_id: 'task' } });
    expect(running('qwen', task('task_started'))).toBe(true);
    expect(running('qwen', task('task_started'), task('task_notification'))).toBe(false);
  });

  test.each([
    ['an empty result', resumed, undefined],
    ['an answer', turn('Done'), 5000],
    ['a failure', [init, failure('Down')], 5000],
    ['a task has ended', [...withShell, ended('completed')], 35_000],
    ['a task has met its time limit', [...withShell, ended('stopped')], 35_000],
    [
      'the model has heard of that',
      [init, started('local_bash'), ended('completed'), returned, success('Done')],
      5000,
    ],
  ])('the grace after %s', (_, lines, graceMs) => {
    const decoder = createDecoder('claude');
    decoder.push(Buffer.from(jsonl(...lines)));
    expect(decoder.graceMs()).toBe(graceMs);
  });
});

test("Claude Code's usage is that of all turns of this run, and of no earlier run", () => {
  const counts = (inputTokens: number) => ({ model: { inputTokens, costUSD: inputTokens / 100 } });
  const spent = (own: number, total: number) =>
    success('Done', {
      model_usage_since_last_result: counts(own),
      modelUsage: counts(total),
      total_cost_usd: total / 100,
    });
  const { usage } = decode('claude', jsonl(init, spent(100, 900), init, spent(200, 1100), stray));
  expect(usage).toMatchObject({ inputTokens: 300, costUsd: 3 });
});
