import { PassThrough } from 'node:stream';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createDecoder } from '../../agents-bridge/headless/decoders/index.ts';
import { guardStream, StreamStalledError } from '../../agents-bridge/headless/stall-guard.ts';
import { StallWatch } from '../../agents-bridge/headless/stall-watch.ts';
import { api, capture, sse } from './streams.ts';

const LIMIT = 10_000;
const HANG = 1e9;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const pings = (ping: unknown = api.ping) => Array(20).fill([700, ping]).flat();

beforeEach(() => vi.useFakeTimers());
afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

/** A number is a pause; anything else is an item. */
async function* script(...steps) {
  for (const step of steps) {
    if (typeof step === 'number') await sleep(step);
    else yield step;
  }
}

async function consume(source, options = {}, onItem = async () => {}) {
  const startedAt = Date.now();
  const outcome: any = { items: [] };
  void (async () => {
    try {
      for await (const item of guardStream(source, { stallTimeoutMs: LIMIT, ...options })) {
        outcome.items.push(item);
        await onItem();
      }
      outcome.error = null;
    } catch (error) {
      outcome.error = error;
    }
    outcome.afterMs = Date.now() - startedAt;
  })();
  await vi.advanceTimersByTimeAsync(20 * LIMIT);
  return outcome;
}

test.each([api.ping, { event: 'ping', data: '{}' }])(
  'incidents 25, 28: a delta, then only %j',
  async (ping) => {
    const { error, afterMs } = await consume(script(api.start(), api.text('Half'), ...pings(ping)));
    expect(error).toBeInstanceOf(StreamStalledError);
    expect(error).toMatchObject({
      code: 'ESTREAMSTALL',
      phase: 'stalled',
      partialContent: 'Half',
      pendingToolUse: false,
      unsafeToRetry: false,
    });
    expect(afterMs).toBe(LIMIT);
  },
);

test('incident 25: comments in raw SSE, with a decoder as classify', async () => {
  const source = script(Buffer.from(sse(api.text('Half'))), ...pings(Buffer.from(':ping\n\n')));
  const outcome = await consume(source, { classify: createDecoder('anthropic-sse').push });
  expect(outcome).toMatchObject({ afterMs: LIMIT, error: { partialContent: 'Half' } });
});

test.each([api.thinking('hm'), 'text', { choices: [] }])(
  'incident 26: %j just under the limit never stalls',
  async (item) => {
    const { error, items } = await consume(
      script(
        ...Array(5)
          .fill([LIMIT - 1, item])
          .flat(),
      ),
    );
    expect(error).toBeNull();
    expect(items.map((each) => each === item)).toEqual(Array(5).fill(true));
    expect(vi.getTimerCount()).toBe(0);
  },
);

test('incident 27: a stall while a tool call is being written', async () => {
  const { error } = await consume(script(api.start(), api.tool('t'), api.toolWritten, ...pings()));
  expect(error).toMatchObject({ pendingToolUse: true, unsafeToRetry: true });
});

test('a stall keeps the calls that were half sent, and thinking alone leaves a retry safe', async () => {
  const input = (partial_json) => ({
    type: 'content_block_delta',
    index: api.tool('t').index,
    delta: { type: 'input_json_delta', partial_json },
  });
  const halfSent = await consume(
    script(api.start(), api.tool('t'), input('{"comm'), input('and":"rm'), ...pings()),
  );
  expect(halfSent.error).toMatchObject({
    partialToolCalls: [{ id: 't', input: '{"command":"rm' }],
    hadThinking: false,
    unsafeToRetry: true,
  });
  const thought = await consume(script(api.start(), api.thinking('hm'), ...pings()));
  expect(thought.error).toMatchObject({
    partialToolCalls: [],
    hadThinking: true,
    unsafeToRetry: false,
  });
});

test('incident 27: a slow tool is no stall, and the silence after it is unsafe to retry', async () => {
  const call = [api.start(), api.tool('t'), api.ending('tool_use'), api.stop];
  const outcome = await consume(script(...call, 5 * LIMIT, api.start(), HANG));
  expect(outcome).toMatchObject({
    afterMs: 6 * LIMIT,
    error: { pendingToolUse: false, unsafeToRetry: true },
  });
});

test.each(['claude', 'codex', 'gemini', 'qwen'])(
  'the events of %s are understood',
  async (agent) => {
    const events = capture(`${agent}/success`)
      .toString()
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const outcome = await consume(
      script(...events.slice(0, -3), 5 * LIMIT, ...events.slice(-3, -1), HANG),
    );
    expect(outcome).toMatchObject({
      afterMs: 6 * LIMIT,
      error: { partialContent: 'The command has finished.', unsafeToRetry: true },
    });
  },
);

test('incident 29: first output has its own limit, which a start event does not meet', async () => {
  const outcome = await consume(script(api.start(), ...pings(), HANG), {
    firstOutputTimeoutMs: 3 * LIMIT,
  });
  expect(outcome).toMatchObject({ afterMs: 3 * LIMIT, error: { phase: 'first_output' } });
});

test('a slow consumer counts toward nothing', async () => {
  const outcome = await consume(script('a', 10, api.ping, HANG), {}, () => sleep(3 * LIMIT));
  expect(outcome).toMatchObject({ afterMs: 7 * LIMIT, error: { phase: 'stalled' } });
});

test('J9: time that was not witnessed counts toward nothing', async () => {
  const clock = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(
    () => clock() + (clock() >= LIMIT ? 8 * 3600_000 : 0),
  );
  expect((await consume(script('a', LIMIT + 500, 'b'))).error).toBeNull();
});

test('a stalled source is closed, whatever its kind', async () => {
  const cancel = vi.fn();
  const node = new PassThrough();
  const sdk = { controller: new AbortController(), [Symbol.asyncIterator]: () => script(HANG) };
  for (const source of [new ReadableStream({ cancel }), node, sdk]) {
    expect((await consume(source)).error.code).toBe('ESTREAMSTALL');
  }
  expect([cancel.mock.calls.length, node.destroyed, sdk.controller.signal.aborted]).toEqual([
    1,
    true,
    true,
  ]);
});

test('an abort, an error of the source and a bad limit are not stalls', async () => {
  const controller = new AbortController();
  setTimeout(() => controller.abort('cancelled'), 50);
  expect(await consume(script(HANG), { signal: controller.signal })).toMatchObject({
    error: 'cancelled',
    afterMs: 50,
  });
  expect((await consume(script(Promise.reject('broken')))).error).toBe('broken');
  expect((await consume(script(), { stallTimeoutMs: Number.NaN })).error).toBeInstanceOf(
    RangeError,
  );
});

test('a watch reports each silence once, and recovers on progress', () => {
  const onStall = vi.fn();
  const watch = new StallWatch({ stallTimeoutMs: LIMIT }, onStall);
  watch.resume();
  vi.advanceTimersByTime(3 * LIMIT);
  expect([watch.stalled, watch.note([{ type: 'progress' }]), watch.stalled]).toEqual([
    true,
    true,
    false,
  ]);
  vi.advanceTimersByTime(3 * LIMIT);
  expect(onStall.mock.calls.map(([error]) => error.phase)).toEqual(['first_output', 'stalled']);
});
