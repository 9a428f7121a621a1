import { expect, test } from 'vitest';
import { Engine } from './engine.ts';

const HOUR_MS = 3_600_000;

/** A registry with the job `a`, whose agent is at work in a pane. */
function started(agents = ['claude'], more = {}) {
  const engine = new Engine();
  engine.bridge('b', true, { starts: true });
  const submit = (id) =>
    engine.command('submit', id, {
      workdir: '/w',
      start: { agents: agents.map((name) => ({ name })) },
      ...more,
    });
  const launch = () => engine.job('a').launches.live?.number;
  const comeUp = () => {
    engine.see('a', {
      kind: 'launched',
      launch: launch(),
      pane: { id: `p${launch()}`, target: 'tmux:a' },
    });
    engine.deliver('a');
  };
  const exit = (how, seen = {}) =>
    engine.see('a', { kind: 'exited', launch: launch(), how, why: 'It ended.', ...seen });
  submit('a');
  comeUp();
  return { engine, submit, comeUp, exit, launches: () => engine.job('a').launches };
}

test('S3: silence and a missing pane restart nothing, but an agent that is seen gone gets two more attempts', () => {
  const { engine, comeUp, exit, launches } = started();
  engine.look('a', { condition: 'gone' });
  expect([engine.standing('a'), launches().count]).toEqual(['running/', 1]);
  for (const attempt of [2, 3]) {
    exit('gone', { conversation: 'talk' });
    expect(engine.state('a')).toMatchObject({ status: 'pending', attempt, cause: 'crash' });
    expect(launches()).toMatchObject({ conversation: 'talk', live: { number: attempt } });
    comeUp();
  }
  exit('gone');
  expect([engine.standing('a'), launches().live, engine.errors]).toEqual([
    'lost/agent_exited',
    null,
    [],
  ]);
});

test('S3: a retry starts no agent until the last is seen gone', () => {
  const { engine, exit, launches } = started();
  engine.report('a', 'error');
  engine.command('retry', 'a');
  expect([engine.standing('a'), launches().live]).toMatchObject([
    'pending/stopping',
    { number: 1, wanted: false },
  ]);
  exit('stopped');
  expect([engine.standing('a'), launches().live]).toMatchObject([
    'pending/starting',
    { number: 2, wanted: true },
  ]);
});

test('J16: a restart keeps the paths of the job and what is left of its deadline', () => {
  const { engine, submit, comeUp, exit } = started(['claude'], {
    reserve: [{ repo: '/w', path: 'src', fold: false }],
  });
  submit('next');
  engine.pass(0.9 * HOUR_MS);
  exit('gone');
  comeUp();
  expect(engine.standing('next')).toBe('pending/reserving');
  engine.pass(0.2 * HOUR_MS);
  expect(engine.standing('a')).toBe('timed_out/deadline');
});

test.each([
  [5 * 60_000, 'claude', 1],
  [3 * HOUR_MS, 'codex', 2],
])('S4: at a limit of %i ms the job goes on with %s', (lastsMs, agent, attempt) => {
  const { engine, submit, exit, launches } = started(['claude', 'codex']);
  engine.look('a', { condition: 'usage_limit', reset_at_ms: engine.now.wallMs + lastsMs });
  if (!launches().live.wanted) exit('stopped', { conversation: 'talk' });
  expect(engine.state('a')).toMatchObject({ agent, attempt });
  expect(launches().conversation).toBeNull();
  submit('next');
  expect(engine.state('next').agent).toBe('codex');
});

test.each([
  ['is gone', { condition: 'gone' }],
  ['is at a long limit', { condition: 'usage_limit', reset_at_ms: Date.parse('2100-01-01') }],
])('a pool job whose agent %s goes to a free colleague, if --restarts allows', (_name, look) => {
  const targets = [0, 1].map((restarts) => {
    const engine = new Engine();
    engine.bridge('b');
    engine.colleague('one', 'b');
    engine.command('submit', 'a', { role: 'w', restarts });
    engine.deliver('a');
    engine.apply({ type: 'liveness', agentId: 'pane-one', liveness: null });
    engine.colleague('two', 'b');
    engine.look('a', look);
    return engine.state('a').target;
  });
  expect(targets).toEqual(['tmux:one', 'tmux:two']);
});

test('an agent that is only suspended keeps its job', () => {
  const engine = new Engine();
  engine.bridge('b');
  engine.colleague('one', 'b');
  engine.command('submit', 'a', { role: 'w', restarts: 1 });
  engine.deliver('a');
  engine.look('a', { condition: 'shell', suspended: true });
  expect(engine.state('a')).toMatchObject({ status: 'lost', attempt: 1, final: false });
});
