import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../support/processes.ts';
import { ROOT, type World } from '../support/world.ts';

const sse = (type: string, more = {}) =>
  `event: ${type}\ndata: ${JSON.stringify({ type, ...more })}\n\n`;

/** The steps of an Anthropic SSE stream. */
export const SSE = {
  start: (input_tokens = 10) =>
    sse('message_start', {
      message: { id: `m${Math.random()}`, usage: { input_tokens, output_tokens: 1 } },
    }) + sse('content_block_start', { index: 0, content_block: { type: 'text', text: '' } }),
  text: (text: string) =>
    sse('content_block_delta', { index: 0, delta: { type: 'text_delta', text } }),
  thinking: sse('content_block_delta', {
    index: 0,
    delta: { type: 'thinking_delta', thinking: 'hm' },
  }),
  tool: sse('content_block_start', {
    index: 1,
    content_block: { type: 'tool_use', id: 't1', name: 'Bash', input: {} },
  }),
  end:
    sse('message_delta', { delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 5 } }) +
    sse('message_stop'),
  overloaded: sse('error', { error: { type: 'overloaded_error', message: 'Overloaded' } }),
  pings: { forever: `: ping\n\n${sse('ping')}` },
};

export function captured(path: string) {
  return readFileSync(join(ROOT, 'test/fixtures/streams', `${path}.jsonl`), 'utf8');
}

/** `jobwire run --json` on a command that plays these scripts, one an attempt. */
export async function play(world: World, scripts: unknown[][], ...flags: string[]) {
  const file = join(mkdtempSync(join(world.dir, 'play-')), 'scripts');
  writeFileSync(file, JSON.stringify(scripts));
  const format = flags.includes('--format') ? [] : ['--format', 'anthropic-sse'];
  const runner = world.start(
    'run',
    '--json',
    ...format,
    ...flags,
    '--',
    process.execPath,
    join(ROOT, 'test/support/stream.mjs'),
    file,
  );
  const [, id] = await until(() => /jobwire: job (\w+)/.exec(runner.stderr));
  const pids = () => readFileSync(`${file}.runs`, 'utf8').trim().split('\n').map(Number);
  return { runner, id, pids };
}

export async function isRunning(world: World, pid: number) {
  return /^[^Z\s]/.test(
    (await world.spawn(['ps', '-o', 'stat=', '-p', `${pid}`]).done).stdout.trim(),
  );
}
