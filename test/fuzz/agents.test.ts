import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hookHabits as gemini } from '../../agents-bridge/agents/gemini/hooks.ts';
import {
  FORMATS as ALL_FORMATS,
  createDecoder,
} from '../../agents-bridge/headless/decoders/index.ts';
import { HOOK_AGENTS } from '../../agents-bridge/hooks/agents.ts';
import { MAX_DESCRIPTION_BYTES, parseHookInput } from '../../agents-bridge/hooks/events.ts';
import { GENERIC } from '../../agents-bridge/panes/generic.ts';
import { loadProfiles } from '../../agents-bridge/panes/profiles/index.ts';
import { findResetMs } from '../../agents-bridge/panes/profiles/reset-time.ts';
import { MAX_ANSWER_BYTES } from '../../protocol/basics.ts';
import { api, capture, jsonl, STREAMS, sse } from '../headless/streams.ts';
import { bundled, NOW_MS, recorded, SCREENS, viewOf } from '../profiles/screens.ts';
import {
  chunksOf,
  cuts,
  damagedJson,
  forAll,
  longTextOf,
  mutated,
  mutatedJson,
  oddText,
  pick,
  scratchFolder,
  textOf,
  withoutHanging,
} from './inputs.ts';

const FORMATS = ALL_FORMATS.filter((format) => format !== 'acp');
const READERS = [GENERIC, ...bundled.kinds.map((kind): any => bundled.get(kind))];
const SCREEN_PIECES = [...'❯›>●•✻─│⎿(…1. \n', '1s ', ' · ', 'esc to interrupt', 'limit', '[y/n'];

/** Anything else, and the mesh would reject the whole message that tells of it. */
function expectMoment(ms: number | null) {
  if (ms !== null) expect(new Date(ms).getTime()).toBeGreaterThanOrEqual(0);
}

test('any reader reads a damaged screen, and neither line ends nor padding change its verdict', () => {
  const screens = SCREENS.map((path) => recorded(path).screen);
  const inputs = [pick(READERS), mutated(screens, textOf(...SCREEN_PIECES)), oddText];
  return forAll(300, [...inputs, fc.option(fc.nat(60))], (reader, screen, title, cursorRow) => {
    const view = viewOf(screen, { title, cursorRow, commandLines: [title] });
    const { state, composer, resetAtMs } = reader.read(view, NOW_MS);
    if (state === 'ready') expect(composer).toBe('');
    expectMoment(resetAtMs);
    const padded = { ...view, screen: screen.replaceAll('\n', '  \r\n') };
    expect(reader.read(padded, NOW_MS).state).toBe(state);
    expect(bundled.detect(padded)?.reader).toBe(bundled.detect(view)?.reader);
  });
});

test('no reader hangs on a wide screen full of one pattern', () => {
  const tails = SCREENS.filter((path) => /80\/(idle|working-1)$/.test(path)).map(recorded);
  const rows = longTextOf(400, ...SCREEN_PIECES);
  return forAll(12, [rows, pick([viewOf(''), ...tails])], ({ text }, { screen }) => {
    const view = viewOf(`${text}\n`.repeat(60) + screen, { title: text });
    withoutHanging(() => [bundled.detect(view), READERS.map((one) => one.read(view, NOW_MS))]);
  });
});

test('a reset time is a moment that a date can hold, or none', async () => {
  const banners = [
    'resets 3pm (Europe/Berlin)',
    'Try again in 2 days 3 hours 5 minutes.',
    'try again at Dec 26th, 2026 9:05 AM',
    'will reset at 12-25 14:00:00 UTC',
    'resets Mon 9am',
  ];
  const pieces = textOf('9999999', '0', ' weeks', ' years', ' ago', ' BC', '1969', '+14:00', ' ');
  const renumbered = fc
    .tuple(pick(banners), fc.nat(), fc.oneof(fc.nat(), pick([0, 1000, 1969])))
    .map(([text, at, number]) =>
      text.replace(/\d+/g, (old, place) => ((at + place) % 3 ? old : number)),
    );
  await forAll(300, [fc.oneof(mutated(banners, pieces), renumbered)], (text) =>
    expectMoment(findResetMs(text, NOW_MS)),
  );
  await forAll(3, [longTextOf(2000, 'retry ', 'in ', '1', ' ', 'h', '(UTC)')], ({ text }) =>
    withoutHanging(() => findResetMs(text, NOW_MS)),
  );
});

test.each(['try again in 99999999 weeks', 'resets 1 Jan 1969'])('"%s" gives no time', (text) => {
  expect(findResetMs(text, NOW_MS)).toBeNull();
});

test('a profile file loads and reads a screen, or is named as a problem', async () => {
  const folder = scratchFolder();
  const source = join(import.meta.dirname, '../../agents-bridge/agents');
  const samples = bundled.kinds.map((kind) =>
    JSON.parse(readFileSync(join(source, kind, 'profile.json'), 'utf8')),
  );
  const nested = longTextOf(60_000, '[', '{"a":', '/*', '"').map(({ text }) => text);
  const deep = fc.nat(9000).map((depth) => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`);
  await forAll(
    60,
    [fc.oneof({ arbitrary: damagedJson(samples), weight: 8 }, nested, deep)],
    (text) => {
      writeFileSync(join(folder, 'mine.json'), text);
      const { get, problems } = loadProfiles(folder);
      const reading = get('mine')?.read(recorded('claude/80/idle'), NOW_MS);
      expect(problems).toEqual(reading ? [] : [expect.stringMatching(/^\S*mine\.json: .+\.$/)]);
    },
  );
});

function decode(format, chunks: Buffer[]) {
  const decoder = createDecoder(format);
  return [...chunks.flatMap((chunk) => decoder.push(chunk)), ...decoder.end()];
}

const MESSAGE = [
  ...[api.start({ input_tokens: 3, cache_read_input_tokens: 2 }), api.text('完了 🎉'), api.ping],
  ...[api.tool('t1'), api.toolWritten, api.ending('tool_use', { output_tokens: 9 }), api.stop],
];

function damagedStreams(format) {
  if (format === 'text') return oddText;
  const captured = () =>
    readdirSync(new URL(format, STREAMS)).map((name) =>
      capture(`${format}/${name.replace('.jsonl', '')}`)
        .toString()
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    );
  const [samples, write] = format === 'anthropic-sse' ? [[MESSAGE], sse] : [captured(), jsonl];
  return fc.oneof(
    mutated(samples.map((events) => write(...events))),
    mutatedJson(samples).map((text) => write(...[JSON.parse(text)].flat().map(Object))),
  );
}

test.each(FORMATS)('%s: a damaged stream ends in a result, however it is cut', (format) =>
  forAll(40, [damagedStreams(format), cuts], (text, places) => {
    const bytes = Buffer.from(text);
    const whole = decode(format, [bytes]);
    const told = (events) => [
      events.map((event) => (event.type === 'progress' && event.text) || '').join(''),
      events.filter(({ type }) => type !== 'progress' && type !== 'keep_alive'),
    ];
    expect(told(decode(format, chunksOf(bytes, places)))).toEqual(told(whole));
    expect(whole.map(({ type }) => type)).toContain('result');
    for (const { usage, text = '' } of whole as any[]) {
      expect(JSON.parse(JSON.stringify({ usage }))).toEqual({ usage });
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(MAX_ANSWER_BYTES);
    }
  }),
);

test('token counts that would add up to infinity are not counted', () => {
  const start = api.start({
    input_tokens: 1e308,
    cache_read_input_tokens: 1e308,
    output_tokens: 2,
  });
  const events = decode('anthropic-sse', [Buffer.from(sse(start))]);
  expect(events).toContainEqual({
    type: 'usage',
    usage: { inputTokens: 0, cachedTokens: 0, outputTokens: 2, costUsd: null },
  });
});

test('no decoder hangs or overflows on a long or deeply nested line', () => {
  const nested = `${'['.repeat(50_000)}${']'.repeat(50_000)}`;
  const deep = ['message', 'content', 'usage', 'error', 'item', 'result'].map(
    (field) => `"${field}":${nested}`,
  );
  const lines = fc.oneof(
    longTextOf(65_536, '{"a":', '[', '"', '\\', 'data:', ' ', '\r').map(({ text }) => text),
    fc
      .tuple(pick(['assistant', 'user', 'result', 'error', 'item.completed']), pick(deep))
      .map(([type, field]) => `{"type":"${type}",${field}}`),
  );
  return forAll(15, [pick(FORMATS), lines], (format, line) => {
    const events = withoutHanging(() => decode(format, [Buffer.from(line)]));
    expect(events.map(({ type }) => type)).toContain('result');
  });
});

test("a hook's damaged input is an event, whose description is one short and safe line", () => {
  const folder = join(import.meta.dirname, '../fixtures/hooks');
  const samples = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.json'))
    .map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')));
  const asking = oddText.map((command) =>
    JSON.stringify({ hook_event_name: 'PermissionRequest', tool_input: { command } }),
  );
  return forAll(400, [pick(HOOK_AGENTS), fc.oneof(damagedJson(samples), asking)], (agent, text) => {
    const event: any = parseHookInput(agent, text);
    const {
      description = '',
      by = null,
      awaited = [],
      scheduled = [],
      input: _input,
      ...plain
    } = event;
    for (const value of Object.values(plain)) expect(typeof value).toMatch(/string|boolean/);
    for (const value of [...awaited, ...scheduled]) expect(value).toBeTypeOf('string');
    expect(['user', 'cli', null]).toContain(by);
    expect(description).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    expect(Buffer.byteLength(description)).toBeLessThanOrEqual(MAX_DESCRIPTION_BYTES);
  });
});

test("Gemini CLI's damaged transcript gives an ending, and a sound last record decides it", () => {
  const input = { transcript_path: join(scratchFolder(), 'session.jsonl') };
  const records = [
    { type: 'user', content: [{ text: 'Review' }] },
    { type: 'gemini', content: [{ text: 'Hm', thought: true }], toolCalls: [{ id: 'a' }] },
    { type: 'error', content: 'API Error: 500' },
    { $rewindTo: 'a' },
  ];
  return forAll(100, [fc.array(damagedJson(records)), oddText], (lines, answer) => {
    writeFileSync(input.transcript_path, lines.join('\n'));
    expect(Object.values(gemini.turnEnding?.(input))).toEqual([expect.any(String)]);
    const ending = jsonl({ type: 'gemini', content: answer }, { $set: {} });
    writeFileSync(input.transcript_path, [...lines, ending].join('\n'));
    expect(gemini.turnEnding?.(input)).toEqual({ answer });
  });
});
