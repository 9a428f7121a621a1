import { expect, test } from 'vitest';
import { retry } from '../../registry/rules/attempts.ts';
import { cancel } from '../../registry/rules/decisions.ts';
import { checkpointsOf } from '../../registry/rules/job.ts';
import { advanceQueue } from '../../registry/rules/queue.ts';
import { applyBeat, claimRun } from '../../registry/rules/runs.ts';
import { HOUR, MINUTE, SECOND, Story } from './given.ts';

const RETRY = { queuePlace: 9, bridge: { name: 'b', online: true } };
const used = (input_tokens: number) => ({
  input_tokens,
  output_tokens: 0,
  cached_tokens: 0,
  cost_usd: null,
});
const headless = () =>
  new Story({ run: { argv: ['x'], format: 'text' } }).apply(claimRun, { attempt: 1 });

function claimed(story: Story) {
  story.see({ kind: 'located', pane: 'p', workdir: null });
  return story.take(advanceQueue([story.job], story.now)[0]).look({ typeable: true });
}

test('J12: only a job that is not open is retried, with new clocks and a new claim', () => {
  expect(() => Story.running().apply(retry, RETRY)).toThrow('CONFLICT');
  const story = Story.running()
    .after(59 * MINUTE)
    .apply(retry, RETRY);
  expect(story.state).toMatchObject({
    attempt: 2,
    status: 'pending',
    final: false,
    ended_at: null,
  });
  expect(claimed(story).after(59 * MINUTE).job).toMatchObject({
    work: { claim: { id: 2, kind: 'prompt' } },
    phase: 'waiting',
  });
});

test.for([
  [
    'a guess, before the claim',
    (story) => story.after(5 * MINUTE).apply(retry, RETRY),
    { status: 'completed', attempt: 1, late: true, revised_from: 'timed_out' },
  ],
  [
    'a guess, after the claim',
    (story) => claimed(story.after(5 * MINUTE).apply(retry, RETRY)),
    { status: 'pending', attempt: 2 },
  ],
  [
    'a decision',
    (story) => story.apply(cancel, { interrupt: false }).apply(retry, RETRY),
    { status: 'pending', attempt: 2 },
  ],
] as const)("J12: the first attempt's result, when that had ended on %s", ([, prepare, state]) => {
  const story = prepare(Story.running()).report('completed', { result: 'kept' });
  expect(story.state).toMatchObject(state);
  const outcome = state.attempt === 1 ? 'late' : 'superseded';
  expect([
    story.outcome,
    story.alerts.at(-1),
    story.blobs['output/1'] ?? story.history.at(-1).report.result,
  ]).toEqual([outcome, outcome, 'kept']);
});

test('a command is started once, is lost after 30 s without a beat, and comes back with one', () => {
  const story = headless();
  expect(() => story.apply(claimRun, { attempt: 1 })).toThrow('CONFLICT');
  for (let seq = 1; seq < 60; seq++)
    story.after(29 * SECOND).apply(applyBeat, { attempt: 1, seq, progress: false });
  expect(story.state).toMatchObject({ status: 'running', stalled: false });
  expect(story.after(30 * SECOND).state).toMatchObject({ status: 'lost', reason: 'runner_gone' });
  expect(story.apply(applyBeat, { attempt: 1, seq: 60, progress: false }).state.status).toBe(
    'running',
  );
});

test('a beat that comes twice adds its text and its tokens once', () => {
  const beat = { attempt: 1, seq: 1, progress: true, text: 'a', usage: used(7) };
  const story = headless()
    .apply(applyBeat, beat)
    .apply(applyBeat, { ...beat, seq: 2, text: 'b', usage: used(9) })
    .apply(applyBeat, beat);
  expect([
    story.blobs['checkpoint/1/1'],
    checkpointsOf(story.job, 1).count,
    story.state.usage,
  ]).toEqual(['b', 2, used(9)]);
  story.report('completed', { result: 'ab', usage: used(9) });
  expect([story.blobs['checkpoint/1/0'], story.blobs['checkpoint/1/1'], story.state.usage]).toEqual(
    [null, null, used(9)],
  );
});

test('J8, J12: an automatic retry keeps the job open and does not extend its deadline', () => {
  const story = new Story({
    run: { argv: ['x'], format: 'text' },
    limits: { heartbeat_timeout_ms: 9 * HOUR, idle_timeout_ms: 9 * HOUR },
  });
  story
    .apply(claimRun, { attempt: 1 })
    .after(HOUR - 1)
    .apply(retry, { ...RETRY, automatic: { attempt: 1, why: '' } });
  expect(story.state).toMatchObject({ status: 'running', attempt: 2 });
  expect(story.after(1).state.reason).toBe('deadline');
});

test('J11: the end of a turn completes only a job that asked for that', () => {
  const ended = (complete_on: string) =>
    new Story({ complete_on }).report('progress', { hook: 'turn_ended', result: 'Last words' });
  expect([ended('report').state.status, ended('turn-end').state.status]).toEqual([
    'running',
    'completed',
  ]);
});
