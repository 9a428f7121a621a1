import { expect, test } from 'vitest';
import { chooseBridge } from '../../registry/rules/bridges.ts';
import { cancel, setHeld } from '../../registry/rules/decisions.ts';
import { assignmentOf } from '../../registry/rules/job.ts';
import { advanceQueue } from '../../registry/rules/queue.ts';
import { EPOCH, HOUR, MINUTE, SECOND, Story } from './given.ts';

const READY = { typeable: true, at_prompt: true };

test('D1: one claim, for one run, and another only when nothing was typed', () => {
  const story = Story.waiting().look(READY).look(READY, 'run2');
  expect(story.claim).toEqual({ id: 1, kind: 'prompt', run: 'run1' });
  expect(story.typed('not_sent').look(READY, 'run2').claim).toEqual({
    id: 2,
    kind: 'prompt',
    run: 'run2',
  });
  expect(story.typed('unknown').look(READY).claim).toBeNull();
});

test.for([
  ['is held', (story) => story.apply(setHeld, true)],
  ['is cancelled', (story) => story.apply(cancel, { interrupt: true })],
] as const)('D1: no claim for a job that %s', ([, prepare]) => {
  expect(prepare(Story.waiting()).look(READY).claim).toBeNull();
});

test.for([
  ['running', false, () => Story.running().look(READY)],
  ['timed out', false, () => Story.running().after(5 * MINUTE)],
  [
    'timed out and seen at its prompt',
    true,
    () =>
      Story.running()
        .after(5 * MINUTE)
        .look(READY),
  ],
  ['lost, with a shell in its pane', false, () => Story.running().look({ condition: 'shell' })],
  [
    'lost, with a new agent in its pane',
    true,
    () => Story.running().look({ condition: 'shell' }).look({ typeable: true }),
  ],
  ['lost with its pane', true, () => Story.running().look({ condition: 'gone' })],
  ['completed', true, () => Story.running().report('completed')],
  [
    'cancelled and not yet interrupted',
    false,
    () => Story.running().apply(cancel, { interrupt: true }),
  ],
  [
    'cancelled and interrupted',
    true,
    () => Story.running().apply(cancel, { interrupt: true }).look().typed('sent'),
  ],
  [
    'cancelled with --no-interrupt',
    true,
    () => Story.running().apply(cancel, { interrupt: false }),
  ],
] as const)('D2: behind a job that is %s the queue moves: %s', ([, moves, holder]) => {
  const first = holder();
  const queued = [3, 2].map(
    (rank) =>
      new Story({ target: 'tmux:a' }, rank).see({ kind: 'located', pane: 'p', workdir: null }).job,
  );
  const queue = [first.job, ...queued].filter(
    (job) => assignmentOf(job)?.owned || job.phase === 'queued',
  );
  const holders = advanceQueue(queue, first.now).filter(({ job }) => assignmentOf(job)?.owned);
  expect(holders.map(({ job }) => job.rank)).toEqual(moves ? [2] : []);
});

test('D3: a job says why it waits, and is finally undelivered when nothing was typed', () => {
  const story = Story.waiting()
    .look({ condition: 'draft', why: 'A draft.' })
    .after(10 * MINUTE - 1);
  expect(story.state).toMatchObject({ status: 'pending', reason: 'draft', detail: 'A draft.' });
  expect(story.after(1).state).toMatchObject({
    status: 'undelivered',
    reason: 'not_ready',
    final: true,
  });
});

test('D3: a claimed job is never called untyped', () => {
  expect(Story.waiting().look(READY).after(HOUR).state).toMatchObject({
    reason: 'deadline',
    final: false,
  });
});

test('D5, D6: after a transport error the grace is 2 s, and only a report confirms', () => {
  const story = Story.typed({}, 'unknown')
    .see({ kind: 'confirmed', by: 'screen_moved' })
    .after(2 * SECOND);
  expect(story.look({ progress: true }).state).toMatchObject({
    status: 'undelivered',
    reason: 'unconfirmed',
    final: false,
  });
  expect(story.report('started').state.status).toBe('running');
});

test('--fresh comes before the prompt; a nudge and a continue come once', () => {
  const story = Story.waiting({ fresh: true, nudge: true });
  const kinds: unknown[] = [];
  const offer = (look: object) => {
    kinds.push(story.look({ ...READY, ...look }).claim?.kind);
    story.typed('sent');
  };
  offer({});
  offer({});
  story.report('started');
  for (const _ of [1, 2]) offer({ condition: 'usage_limit', reset_at_ms: EPOCH });
  for (const _ of [1, 2]) offer({});
  expect(kinds).toEqual(['fresh', 'prompt', 'continue', undefined, 'nudge', undefined]);
});

test.for([
  ['far/tmux:a', 'h1', ['h1'], 'far'],
  ['tmux:a', 'h1', ['h1', 'h2'], 'on-h1'],
  ['tmux:a', 'laptop', ['h2'], 'on-h2'],
  ['tmux:a', 'laptop', [], null],
  ['tmux:a', 'laptop', ['h1', 'h2'], 'CONFLICT'],
  [null, 'laptop', ['h2'], null],
] as const)('%s from %s, with bridges on %j, goes to %s', ([target, from, hosts, wanted]) => {
  const bridges: any = hosts.map((host) => ({
    name: `on-${host}`,
    status: { host, online: true },
  }));
  const chosen = chooseBridge(bridges, [], target, from);
  expect('refusal' in chosen ? chosen.refusal.code : chosen.name).toBe(wanted);
});
