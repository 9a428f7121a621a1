import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isOpen } from '../../protocol/statuses.ts';
import { cancel, resolve, setHeld } from '../../registry/rules/decisions.ts';
import { setBridge } from '../../registry/rules/observations.ts';
import { HOUR, MINUTE, SECOND, Story } from './given.ts';

const CANCEL = { job_id: 'j1', interrupt: true };

const PROVISIONAL = {
  timed_out: () => Story.running().after(5 * MINUTE),
  undelivered: () => Story.typed().after(30 * SECOND),
  lost: () => Story.running().look({ condition: 'shell' }),
};

test.for(['completed', 'error'])('J1: after %s every report is kept as refused', (event) => {
  const story = new Story().report(event, { detail: 'first' });
  const before = story.state;
  for (const later of ['progress', 'completed', 'error']) {
    expect(story.report(later, { detail: 'later' }).history.at(-1)).toMatchObject({
      outcome: 'refused',
      report: { detail: 'later' },
    });
  }
  expect(story.state).toEqual(before);
});

test.for(Object.keys(PROVISIONAL))('J2: a result replaces %s', (status) => {
  const story = PROVISIONAL[status]();
  expect(story.state).toMatchObject({ status, final: false });
  story.after(2 * HOUR).report('error', { result: 'long text' });
  expect(story.state).toMatchObject({
    status: 'error',
    final: true,
    late: true,
    revised_from: status,
    reason: null,
  });
  expect([story.alerts.at(-1), story.blobs['output/1']]).toEqual(['late', 'long text']);
});

test.for(Object.keys(PROVISIONAL))('J3: another report reopens %s until the deadline', (status) => {
  expect(PROVISIONAL[status]().report('progress').state).toMatchObject({
    status: 'running',
    ended_at: null,
  });
  expect(PROVISIONAL[status]().after(HOUR).report('progress').state.status).toBe(status);
});

test('J3: real progress in the pane reopens, and mere life does not', () => {
  expect(PROVISIONAL.timed_out().look({ life: 'output' }).state.status).toBe('timed_out');
  expect(PROVISIONAL.timed_out().look({ life: 'output', progress: true }).state.status).toBe(
    'running',
  );
  expect(PROVISIONAL.lost().look({ life: 'output', progress: true }).state.status).toBe('lost');
});

test('J4: a guess turns final after the window, and a result is then kept and alerted', () => {
  const story = PROVISIONAL.timed_out().after(24 * HOUR - 1);
  expect(story.state.final).toBe(false);
  story.after(1).report('completed', { result: 'the answer' });
  expect(story.state).toMatchObject({ status: 'timed_out', final: true });
  expect([story.history.at(-1).report.result, story.alerts.at(-1)]).toEqual([
    'the answer',
    'refused',
  ]);
});

test('J4: a decision ends any job that is not final, and no other', () => {
  expect(PROVISIONAL.lost().apply(cancel, CANCEL).report('completed').state).toMatchObject({
    status: 'cancelled',
    final: true,
  });
  const resolved = new Story().apply(resolve, { job_id: 'j1', status: 'completed' });
  expect(resolved.state).toMatchObject({ status: 'completed', final: true, late: false });
  expect(() => resolved.apply(cancel, CANCEL)).toThrow('CONFLICT');
});

test.for([
  [{ id: 'a', detail: 'x' }, { id: 'a', detail: 'y' }, 'duplicate', 'x'],
  [{ id: 'a', detail: 'x' }, { id: 'b', detail: 'x' }, 'applied', 'x'],
  [{ seq: 1, detail: 'x' }, { seq: 1, detail: 'x' }, 'duplicate', 'x'],
  [{ seq: 1, detail: 'x' }, { seq: 1, detail: 'y' }, 'applied', 'y'],
  [{ seq: 2, detail: 'x' }, { seq: 1, detail: 'y' }, 'outdated', 'x'],
  [{ detail: 'x' }, { spool_age_ms: 5000, detail: 'y' }, 'outdated', 'x'],
  [{ detail: 'x' }, { detail: 'x' }, 'applied', 'x'],
  [{ detail: 'x' }, { attempt: 2, detail: 'y' }, 'refused', 'x'],
] as const)('J5: %j and then %j is %s', ([first, second, outcome, detail]) => {
  const story = new Story().report('progress', first).report('progress', second);
  expect([story.outcome, story.state.detail]).toEqual([outcome, detail]);
});

test('J5: a result counts whatever its seq, and a duplicate is no sign of life', () => {
  expect(
    new Story().report('progress', { seq: 9 }).report('completed', { seq: 1 }).state.status,
  ).toBe('completed');
  const repeated = new Story()
    .report('progress', { id: 'a' })
    .after(4 * MINUTE)
    .report('progress', { id: 'a' });
  expect(repeated.after(MINUTE).state.status).toBe('timed_out');
});

test('J10: permission_required blocks until the next report, and only the deadline runs', () => {
  const story = new Story().report('permission_required').after(59 * MINUTE);
  expect(story.state).toMatchObject({
    status: 'blocked',
    reason: 'permission_required',
    stalled: false,
  });
  expect(story.report('progress').state.status).toBe('running');
  expect(story.after(MINUTE).state.reason).toBe('deadline');
});

const anyInput = fc.oneof(
  fc
    .record({
      event: fc.constantFrom('started', 'progress', 'permission_required', 'completed', 'error'),
      seq: fc.option(fc.nat(3)),
    })
    .map((report) => (story: Story) => story.report(report.event, report)),
  fc
    .constantFrom(SECOND, MINUTE, 6 * MINUTE, 25 * HOUR)
    .map((ms) => (story: Story) => story.after(ms)),
  fc
    .record({
      condition: fc.constantFrom('ready', 'busy', 'dialog', 'usage_limit', 'shell', 'gone'),
      typeable: fc.boolean(),
      progress: fc.boolean(),
    })
    .map((look) => (story: Story) => story.look(look)),
  fc
    .constantFrom('sent', 'not_sent', 'unknown')
    .map((outcome) => (story: Story) => story.typed(outcome)),
  fc.boolean().map((online) => (story: Story) => story.apply(setBridge, 'b', online)),
  fc.boolean().map((held) => (story: Story) => story.apply(setHeld, held)),
);

test('whatever happens: final stands, revisions rise, a screen completes nothing, one prompt is typed', () => {
  const holds = fc.property(fc.array(anyInput, { maxLength: 40, size: 'max' }), (inputs) => {
    const story = Story.waiting();
    for (const input of inputs) {
      const before = story.state;
      input(story);
      if (before.final) expect(story.state).toEqual(before);
      if (JSON.stringify(story.state) !== JSON.stringify(before))
        expect(story.state.revision).toBeGreaterThan(before.revision);
      expect(story.state.ended_at === null).toBe(isOpen(story.state.status));
    }
    const reported = story.history.some((entry) => entry.report?.event === 'completed');
    expect(story.state.status === 'completed' && !reported).toBe(false);
    expect(
      story.history.filter((entry) => /^prompt: (sent|unknown)/.test(entry.note)).length,
    ).toBeLessThan(2);
    expect(JSON.stringify(story.state)).not.toMatch(/secret prompt|the screen/);
  });
  fc.assert(holds, { seed: 20301, numRuns: 400 });
});
