import { describe, expect } from 'vitest';
import { test } from '../support/world.ts';
import { captured, isRunning, play } from './jobs.ts';
import { claude, jsonl } from './streams.ts';

const { init, says, success, failure, empty, stray, started, ended } = claude;
const answer = jsonl(init, says('Done'), success('Done'));
const withServer = jsonl(init, started('local_bash'), says('Done'), success('Done'));
const HANG = 3_600_000;
/** Longer than the grace that follows a result. */
const SILENCE = 6000;

/** How a command that plays this script ends, as exit code, reason and detail. */
async function ending(world, script: unknown[], format = 'claude', ...flags: string[]) {
  const { runner, pids } = await play(world, [script], '--format', format, ...flags);
  const { code, json } = await runner.done;
  expect(await isRunning(world, pids()[0])).toBe(false);
  return [code, json.reason, json.detail];
}

describe.concurrent('the end of a headless run', () => {
  test('an empty result before the prompt is worked on decides nothing', async ({ world }) => {
    await world.up('--no-bridge');
    const resumed = [jsonl(ended('stopped'), init, empty), SILENCE];
    const ends = await Promise.all([
      ending(world, [...resumed, jsonl(init, failure('Down'))]),
      ending(world, [...resumed, answer]),
    ]);
    expect(ends).toEqual([
      [1, null, 'Down'],
      [0, null, 'Done'],
    ]);
  });

  test('a stray error of no turns leaves the answer standing', async ({ world }) => {
    await world.up('--no-bridge');
    expect(await ending(world, [answer, jsonl(stray), { exit: 1 }])).toEqual([0, null, 'Done']);
  });

  test('so does a server that the CLI stops as it exits, unless it was ended', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const script = [withServer, jsonl(ended('stopped'))];
    const ends = await Promise.all([
      ending(world, script),
      ending(world, [...script, { exit: 143 }]),
    ]);
    expect(ends).toEqual([
      [0, null, 'Done'],
      [1, 'no_result', expect.stringContaining('background work')],
    ]);
  });

  test('a CLI that hangs after its result is ended, with that outcome', async ({ world }) => {
    await world.up('--no-bridge');
    const ends = await Promise.all([
      ending(world, [answer, HANG]),
      ending(world, [captured('codex/success'), HANG], 'codex', '--on-stall', 'alert'),
      ending(world, [captured('gemini/api-failure-400'), HANG], 'gemini'),
    ]);
    expect(ends).toEqual([
      [0, null, 'Done'],
      [0, null, 'The command has finished.'],
      [1, null, expect.any(String)],
    ]);
  });

  test('a draft stays one while its task runs, and while the next turn is due', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const [news, failed] = [jsonl(ended('completed')), jsonl(init, failure('Down'))];
    const ends = await Promise.all([
      ending(world, [withServer, SILENCE, news, failed]),
      ending(world, [jsonl(started('local_bash')), news, jsonl(success('Draft')), SILENCE, failed]),
    ]);
    expect(ends).toEqual(Array(2).fill([1, null, 'Down']));
  });
});
