import { readdirSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatOf } from '../../agents-bridge/headless/decoders/format.ts';
import { MAX_LINE_BYTES, MAX_REFUSALS } from '../../agents-bridge/headless/decoders/limits.ts';
import { MAX_ANSWER_BYTES } from '../../protocol/basics.ts';
import { api, capture, decode, jsonl, STREAMS, sse } from './streams.ts';

const AGENTS = ['claude', 'codex', 'gemini', 'qwen'];

describe.each(AGENTS)('recorded from %s', (agent) => {
  const run = (name) => decode(agent, capture(`${agent}/${name}`));

  test('a success has its answer, tool call and usage, each once', () => {
    const { of, text, result, usage } = run('success');
    expect(text).toBe('The command has finished.');
    expect(of('result')).toEqual([result]);
    expect(result).toMatchObject({ ok: true, text, truncated: false, refusals: [] });
    expect(of('tool_start')).toHaveLength(1);
    expect(of('tool_end')).toEqual([{ type: 'tool_end', id: of('tool_start')[0].id }]);
    const costUsd = agent === 'claude' ? expect.closeTo(0.0012, 6) : null;
    expect(usage).toEqual({ inputTokens: 200, outputTokens: 20, cachedTokens: 0, costUsd });
  });

  test.each([
    [400, false],
    [429, true],
    [500, true],
  ])('an API failure %i is no output, and transient: %s', (status, transient) => {
    const { of, result } = run(`api-failure-${status}`);
    expect(result).toMatchObject({ ok: false, text: '', transient });
    expect(of('progress')).toEqual([]);
  });

  test('incident 32: a stream that ends without a result has failed', () => {
    expect(run('shell-sigterm').result).toMatchObject({ ok: false, reported: false });
  });

  test('incident 47: a refused tool call shows in the result', () => {
    const refusals = [
      {
        tool: expect.stringMatching(/Bash|command/),
        detail: expect.stringMatching(/touch|not found/),
      },
    ];
    expect(run('needs-approval').result).toMatchObject({ ok: true, refusals });
  });
});

test('noise, CRLF, a BOM, no last newline and any split change nothing', () => {
  const samples = AGENTS.flatMap((agent) =>
    readdirSync(new URL(agent, STREAMS)).map((file) => [
      agent,
      capture(`${agent}/${file.replace('.jsonl', '')}`)
        .toString()
        .replaceAll('finished', 'fertig 完了 🎉'),
    ]),
  );
  samples.push([
    'anthropic-sse',
    sse(api.start({ input_tokens: 3 }), api.text('完了 🎉'), api.ping, api.stop),
  ]);
  const noise = fc.constantFrom(
    'warning: "odd',
    '{"type":"new"}',
    '{"type":',
    'null',
    '[1]',
    '{"type":"user","message":7}',
  );
  const meaning = ({ events }) => events.filter(({ type }) => type !== 'keep_alive');
  fc.assert(
    fc.property(
      fc.constantFrom(...samples),
      fc.array(fc.tuple(fc.nat(), noise)),
      fc.constantFrom('\n', '\r\n'),
      fc.integer({ min: 1, max: 40 }),
      ([format, clean], extras, newline, size) => {
        const lines = clean.trimEnd().split('\n');
        for (const [at, line] of extras) lines.splice(at % lines.length, 0, line);
        const bytes = Buffer.from(`\uFEFF${lines.join(newline)}`);
        const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
          bytes.subarray(at * size, (at + 1) * size),
        );
        expect(meaning(decode(format, ...chunks))).toEqual(meaning(decode(format, clean)));
      },
    ),
    { seed: 4, numRuns: 200 },
  );
});

describe('claude', () => {
  const partial = (event) => ({ type: 'stream_event', event });
  const assistant = (id, block, usage = {}, parent_tool_use_id = null) => ({
    type: 'assistant',
    parent_tool_use_id,
    message: { id, content: [block], usage },
  });
  const words = (text) => ({ type: 'text', text });
  const success = { type: 'result', subtype: 'success', result: 'Done' };

  test('text and tokens that come as deltas and again whole count once', () => {
    const counts = { input_tokens: 10, cache_read_input_tokens: 90, output_tokens: 1 };
    const { text, usage } = decode(
      'claude',
      jsonl(
        ...[api.start(counts), api.thinking('hm'), api.text('Hel'), api.text('lo')].map(partial),
        assistant('msg_1', words('Hello'), counts),
        partial(api.ending('end_turn', { output_tokens: 7 })),
        assistant('msg_2', words('Again'), counts),
      ),
    );
    expect(text).toBe('Hello\n\nAgain');
    expect(usage).toEqual({ inputTokens: 200, cachedTokens: 180, outputTokens: 8, costUsd: null });
  });

  test('a subagent adds tokens but no text, and is a model that can stall', () => {
    const { text, of } = decode(
      'claude',
      jsonl(
        assistant('m1', { type: 'tool_use', id: 'task', name: 'Task' }, { input_tokens: 5 }),
        assistant('m2', words('inner'), { input_tokens: 6 }, 'task'),
        {
          ...success,
          usage: { input_tokens: 5 },
          modelUsage: { a: { inputTokens: 5 }, b: { inputTokens: 9 } },
        },
      ),
    );
    expect(text).toBe('');
    expect(of('tool_pending')).toMatchObject([{ id: 'task' }]);
    expect(of('usage').map(({ usage }) => usage.inputTokens)).toEqual([5, 11, 14]);
  });

  test('lines after the result leave it standing, unless they start a turn that never ends', () => {
    expect(decode('claude', jsonl(success, { type: 'system', subtype: 'status' })).result.ok).toBe(
      true,
    );
    expect(decode('claude', jsonl(success, assistant('m', words('More')))).result.ok).toBe(false);
  });

  test('a background task is a running tool only once the turn is over', () => {
    const task = { type: 'system', task_id: 'b' };
    const { events } = decode(
      'claude',
      jsonl({ ...task, subtype: 'task_started', is_backgrounded: true }, success, {
        ...task,
        subtype: 'task_notification',
      }),
    );
    expect(events.map(({ type }) => type)).toEqual([
      'keep_alive',
      'result',
      'tool_start',
      'tool_end',
    ]);
  });

  test('a huge tool result still ends its call, and a huge answer is cut and flagged', () => {
    const content = [
      { type: 'tool_result', content: 'x'.repeat(MAX_LINE_BYTES), tool_use_id: 't' },
    ];
    const { events, result } = decode(
      'claude',
      jsonl(
        assistant('m', { type: 'tool_use', id: 't' }),
        { type: 'user', message: { content } },
        { type: 'keep_alive' },
      ),
      jsonl({
        result: '\u0001"é'.repeat(MAX_ANSWER_BYTES / 2),
        type: 'result',
        subtype: 'success',
      }),
    );
    expect(events.slice(-3).map(({ type }) => type)).toEqual(['tool_end', 'keep_alive', 'result']);
    expect(result.ok && result.truncated).toBe(true);
    expect(result.text === '\u0001"é'.repeat(MAX_ANSWER_BYTES / 4)).toBe(true);
  });

  test('a line past the limit is skipped, and refusals are capped', () => {
    const permission_denials = Array.from({ length: 99 }, (_, at) => ({ tool_use_id: `t${at}` }));
    const { result } = decode(
      'claude',
      '{'.repeat(MAX_LINE_BYTES + 9),
      '\n',
      jsonl({ ...success, permission_denials }),
    );
    expect(result.refusals).toHaveLength(MAX_REFUSALS);
  });
});

test('incident 32: a success that only follows an error is a failure', () => {
  const gemini = jsonl(
    { type: 'error', severity: 'error', message: 'Too many turns' },
    { type: 'result', status: 'success' },
  );
  expect(decode('gemini', gemini).result).toMatchObject({ ok: false, error: 'Too many turns' });
  const qwen = jsonl({ type: 'result', subtype: 'success', result: '[API Error: 503 Down]' });
  expect(decode('qwen', qwen).result).toMatchObject({ ok: false, transient: true });
});

test('Codex can succeed after reconnecting', () => {
  const reconnect = jsonl({ type: 'error', message: 'Reconnecting... 1/5' });
  expect(decode('codex', reconnect, capture('codex/success')).of('result')).toMatchObject([
    { ok: true },
  ]);
});

describe('anthropic-sse', () => {
  test('pings and the start are keep-alives', () => {
    const { events } = decode(
      'anthropic-sse',
      ':ping\n\n',
      sse(api.start(), api.ping, api.text('')),
    );
    expect(events.map(({ type }) => type)).toEqual([...Array(4).fill('keep_alive'), 'result']);
  });

  test('a reply that hits max_tokens is flagged', () => {
    const { result, usage } = decode(
      'anthropic-sse',
      sse(
        api.start({ input_tokens: 4, output_tokens: 1 }),
        api.text('Hi'),
        api.ending('max_tokens', { output_tokens: 9 }),
        api.stop,
      ),
    );
    expect(result).toMatchObject({ ok: true, text: 'Hi', truncated: true });
    expect(usage).toMatchObject({ inputTokens: 4, outputTokens: 9 });
  });

  test('an error fails, in the stream or in place of it', () => {
    const error = { type: 'error', error: { type: 'overloaded_error', message: 'Busy' } };
    for (const body of [sse(api.start(), error, api.stop), JSON.stringify(error)]) {
      expect(decode('anthropic-sse', body).result).toMatchObject({
        ok: false,
        error: 'Busy',
        transient: true,
      });
    }
  });

  test('an event past the limit is skipped, and the answer flagged', () => {
    const { result } = decode(
      'anthropic-sse',
      `data: ${'x'.repeat(MAX_LINE_BYTES)}`,
      'x\n\n',
      sse(api.text('Hi'), api.stop),
    );
    expect(result).toMatchObject({ text: 'Hi', truncated: true });
  });
});

test('text is passed on whole, and kept up to the cap', () => {
  const bytes = Buffer.from(`a${'é'.repeat(MAX_ANSWER_BYTES)}`);
  const { text, result } = decode('text', bytes.subarray(0, 2), bytes.subarray(2));
  expect(text === bytes.toString()).toBe(true);
  expect([Buffer.byteLength(result.text), result.truncated]).toEqual([MAX_ANSWER_BYTES - 1, true]);
});

test.each([
  ['claude -p hi --output-format stream-json --verbose', 'claude'],
  ['/usr/bin/qwen -o stream-json', 'qwen'],
  ['npx -y @google/gemini-cli@0.72.0 --output-format=stream-json', 'gemini'],
  ['env A=1 timeout 5m codex exec --json hi', 'codex'],
  ['claude -p hi --output-format json', 'text'],
  ['codex mcp list --json', 'text'],
  ['codex exec -- --json', 'text'],
  ['echo claude --output-format stream-json', 'text'],
  ['', 'text'],
])('the format of "%s" is %s', (command, format) => {
  expect(formatOf(command.split(' '))).toBe(format);
});
