import { expect, test } from 'vitest';
import { MeshClock } from '../../registry/engine/mesh-clock.ts';
import { setHeld } from '../../registry/rules/decisions.ts';
import { assignmentOf } from '../../registry/rules/job.ts';
import { doubtSilence, setBridge } from '../../registry/rules/observations.ts';
import { orderOf } from '../../registry/rules/order.ts';
import { EPOCH, HOUR, MINUTE, SECOND, Story } from './given.ts';

test.for([
  ['a report', (story) => story.report('progress')],
  ['a young spooled report', (story) => story.report('progress', { spool_age_ms: 4 * MINUTE })],
  ["herdr's working", (story) => story.look({ life: 'working' })],
  ['a busy marker', (story) => story.look({ life: 'busy_marker' })],
  ['new output', (story) => story.look({ life: 'output' })],
] as const)('J6: %s opens a whole new window', ([, sign]) => {
  const story = sign(Story.running().after(4 * MINUTE)).after(5 * MINUTE - 1);
  expect(story.state.status).toBe('running');
  expect(story.after(1).state).toMatchObject({ status: 'timed_out', reason: 'idle' });
  expect(story.history.at(-1)).toMatchObject({
    kind: 'verdict',
    screen: 'the screen',
    evidence: { kind: 'idle' },
  });
});

test("J6: the window begins with a new run's first look, however late that is", () => {
  const story = Story.running().after(4 * MINUTE);
  story.answer = undefined;
  story
    .after(2 * MINUTE)
    .look({}, 'run2')
    .after(5 * MINUTE - 1);
  expect([story.state.status, story.job.probe]).toEqual(['running', 'none']);
  expect(story.after(1).look({}, 'run2').after(1).state.reason).toBe('idle');
});

test('J6: a spooled report older than the window is no sign of life', () => {
  const story = Story.running()
    .after(4 * MINUTE)
    .report('progress', { spool_age_ms: 6 * MINUTE });
  expect(story.after(MINUTE).state.status).toBe('timed_out');
  expect(story.report('progress', { spool_age_ms: 6 * MINUTE }).state.status).toBe('timed_out');
});

test('J6: the verdict waits for a look made after it was asked for', () => {
  const story = Object.assign(Story.running(), { answer: null });
  const earlier = story.job.orderRevision;
  story
    .after(30 * MINUTE)
    .look({ revision: earlier })
    .after(1);
  expect([story.state.status, orderOf(story.job)?.probe]).toEqual(['running', true]);
  expect(story.look().after(1).state.status).toBe('timed_out');
});

test('J6: life in the answer calls the verdict off', () => {
  const story = Object.assign(Story.running(), { answer: { life: 'busy_marker', progress: true } });
  expect(story.after(59 * MINUTE).state.status).toBe('running');
});

test.for([
  ['alert', { status: 'running', stalled: true }, 'stalled'],
  ['fail', { status: 'timed_out', reason: 'stalled' }, 'stalled'],
] as const)(
  'J7: life without progress stalls, once, with --on-stall %s',
  ([on_stall, state, alert]) => {
    const story = Object.assign(Story.running({ limits: { on_stall } }), {
      answer: { life: 'busy_marker' },
    });
    expect(story.after(15 * MINUTE - 1).state.stalled).toBe(false);
    expect(story.after(30 * MINUTE).state).toMatchObject(state);
    expect(story.alerts).toEqual([alert]);
    expect(story.look({ life: 'output', progress: true }).state).toMatchObject({
      status: 'running',
      stalled: false,
    });
  },
);

test('J8: the deadline counts from the head of the queue, and needs no bridge', () => {
  const queued = new Story({ target: 'tmux:a' }).see({ kind: 'located', pane: 'p', workdir: null });
  expect(queued.after(10 * HOUR).state).toMatchObject({ status: 'pending', reason: 'queued' });
  expect(Story.running().apply(setBridge, 'b', false).after(HOUR).state.reason).toBe('deadline');
});

test.for([
  ['the bridge is offline', 50 * MINUTE, (story, on) => story.apply(setBridge, 'b', !on)],
  [
    'a dialog is open',
    50 * MINUTE,
    (story, on) => story.look({ condition: on ? 'dialog' : 'ready' }),
  ],
  [
    'a usage limit holds',
    9 * HOUR,
    (story, on) => story.look({ condition: on ? 'usage_limit' : 'ready' }),
  ],
  ['a person holds the pane', 9 * HOUR, (story, on) => story.apply(setHeld, on)],
] as const)('J8, J10: no clock runs out while %s', ([, ms, pause]) => {
  const story = pause(Story.running(), true).after(ms);
  expect([story.state.ended_at, story.state.stalled]).toEqual([null, false]);
  expect(pause(story, false).after(5 * MINUTE).state.reason).toBe('idle');
});

test('J6, J10: a job without a pane does not idle out while nobody collects its spool', () => {
  const story = new Story()
    .apply(setBridge, 'b', true)
    .apply(setBridge, 'b', false)
    .after(30 * MINUTE);
  expect(story.state.status).toBe('pending');
  expect(story.apply(setBridge, 'b', true).after(5 * MINUTE).state.reason).toBe('idle');
});

test('J6: a bridge that comes back watches for a whole window before a job idles out', () => {
  const story = Story.running().after(4 * MINUTE);
  story.apply(setBridge, 'b', false).apply(setBridge, 'b', true);
  expect(story.after(4 * MINUTE).state.status).toBe('running');
  expect(story.after(MINUTE).state.reason).toBe('idle');
});

test.for([
  [
    'its bridge was away',
    (story) => story.apply(setBridge, 'b', false).apply(setBridge, 'b', true),
  ],
  ['its bridge was started anew', (story) => story.look({}, 'run2')],
  ['the broker may have lost messages', (story) => story.apply(doubtSilence)],
] as const)('J6: a job stalls only a whole window after %s', ([, miss]) => {
  const story = Object.assign(Story.running(), { answer: null });
  const spin = (minutes: number, run?: string) => {
    for (let left = minutes; left > 0; left--) story.after(MINUTE).look({ life: 'working' }, run);
    return story.after(0).state.stalled;
  };
  spin(14);
  const { seenBy } = assignmentOf(miss(story).job);
  expect([spin(14, seenBy), spin(2, seenBy)]).toEqual([false, true]);
});

test('J10: the reset time is the first that was seen', () => {
  const story = Story.running().look({ condition: 'usage_limit', reset_at_ms: EPOCH + HOUR });
  story.after(MINUTE).look({ condition: 'usage_limit', reset_at_ms: EPOCH + HOUR + MINUTE });
  expect(story.state).toMatchObject({
    status: 'blocked',
    reason: 'usage_limit',
    reset_at: '2030-01-01T01:00:00.000Z',
  });
});

test.for([
  ['a freeze', 8 * HOUR, 8 * HOUR, true],
  ['a sleep that stops the monotonic clock', 100, 8 * HOUR, true],
  ['a clock set back', 100, -HOUR, true],
  ['a lost broker', 100, 100, false],
] as const)(
  'J9: %s counts for nothing, and bridges then get time',
  ([, monotonic, wall, connected]) => {
    const time = { mono: 0, wall: EPOCH };
    const clock = new MeshClock(
      { monotonicMs: () => time.mono, wallMs: () => time.wall },
      500,
      false,
    );
    const tick = (mono = 100, wallMs = 100, up = true) => {
      time.mono += mono;
      time.wall += wallMs;
      return clock.tick(up).meshMs;
    };
    expect([tick(), tick(monotonic, wall, connected), clock.settling]).toEqual([600, 600, true]);
    for (let ms = 0; ms < 2 * SECOND; ms += 100) tick();
    expect([clock.settling, tick()]).toEqual([false, 700]);
  },
);
