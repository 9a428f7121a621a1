import { describe, expect, test } from 'vitest';
import { conditionSchema } from '../../protocol/bridge.ts';
import { retry } from '../../registry/rules/attempts.ts';
import { cancel, resolve, setHeld } from '../../registry/rules/decisions.ts';
import { followPaths, followPredecessor, setPoolEmpty } from '../../registry/rules/gates.ts';
import { beginLoop, followLeg } from '../../registry/rules/loop.ts';
import { applyBeat, claimRun } from '../../registry/rules/runs.ts';
import { explain } from '../../views/explanation.ts';
import { HistorySummary } from '../../views/history.ts';
import { summarise } from '../../views/summary.ts';
import { summaryLines } from '../../views/summary-text.ts';
import { EPOCH, HOUR, MINUTE, SECOND, Story } from '../rules/given.ts';

function fleetOf(stories: Story[], agents: any[] = []) {
  const jobs = new Map(stories.map(({ state }) => [state.job_id, state]));
  return { jobs, agents, bridges: [], questions: new Map(), nowMs: stories[0].now.wallMs };
}

function told(story: Story, others: Story[] = [], agents: any[] = []) {
  const history = new HistorySummary();
  for (const entry of story.history) history.add(entry);
  const said = explain(
    story.state,
    history,
    story.job.options.limits,
    fleetOf([story, ...others], agents),
  );
  const happened = said.happened.map(({ text }) => text);
  const text = [said.why, said.evidence, said.outlook ?? '', ...happened].join('\n');
  expect(text).not.toMatch(/undefined|null|NaN/);
  const commands = said.next.map(({ command }) => command.replace(/^jobwire /, ''));
  return { ...said, happened, text, commands };
}

const BUSY = { condition: 'busy', life: 'busy_marker' };
const TWO_MINUTES_IDLE = { limits: { idle_timeout_ms: 2 * MINUTE } };
const IN_PANE = ['logs j1 --screens', 'retry j1', 'resolve j1 --completed'];
const HEADLESS = ['output j1', 'retry j1', 'resolve j1 --completed'];

function alive(story: Story, minutes: number, look: object) {
  story.answer = look;
  for (let minute = 0; minute < minutes; minute++) story.look(look).after(MINUTE);
  return story;
}

function headless() {
  return new Story({ run: { argv: ['agent'], format: 'claude' } }).apply(claimRun, { attempt: 1 });
}

function beat(story: Story, more: object) {
  return story.apply(applyBeat, {
    attempt: 1,
    seq: (story.job.work as any).lastBeat + 1,
    progress: false,
    ...more,
  });
}

const stall = (reason: string) => ({ stall: { reason, why: 'It took 90 s.', fails: true } });
const silent = () => Story.running(TWO_MINUTES_IDLE).after(147 * SECOND);

describe('the incidents', () => {
  test.for<[string, () => Story, string, RegExp[], string[]]>([
    [
      '1, while silent',
      silent,
      'timed_out/idle',
      [
        /went silent.*No sign of life for 2m/,
        /last evidence was a busy marker/,
        /only a guess.*24h/,
      ],
      IN_PANE,
    ],
    [
      '1',
      () => silent().report('completed', { detail: 'LGTM' }),
      'completed/',
      [/finished: "LGTM".*late.*timed_out/, /came 27s after the verdict, and replaced it/],
      ['output j1'],
    ],
    [
      '5',
      () => alive(Story.running(), 61, { ...BUSY, progress: true }),
      'timed_out/deadline',
      [/deadline, which no sign of life extends.*within 1h/, /still replaces it\.\n/],
      IN_PANE,
    ],
    [
      '6, sweep first',
      () =>
        Story.running()
          .after(5 * MINUTE)
          .report('completed'),
      'completed/',
      [/declared timed_out\/idle\.\nIts report "completed" came/],
      ['output j1'],
    ],
    [
      '6, report first',
      () =>
        Story.running()
          .after(5 * MINUTE - 1)
          .report('completed')
          .after(1),
      'completed/',
      [/^It reported that it had finished\.\n/, /It started\.\nIt reported completed\.$/],
      ['output j1'],
    ],
    [
      '9',
      () => alive(Story.running(), 26, BUSY),
      'running/',
      [/alive but stalled/, /Stalled\. No real progress for 15m/],
      ['bridge inspect tmux:a', 'cancel j1'],
    ],
    [
      '11',
      () => Story.running().look({ condition: 'shell', why: 'A shell is left.' }),
      'lost/agent_exited',
      [/agent exited without reporting.*A shell is left/, /only a guess/],
      IN_PANE,
    ],
    [
      '16',
      () => Story.typed().after(31 * SECOND),
      'undelivered/unconfirmed',
      [/not typed again.*within 30s/, /the typing of its prompt/],
      IN_PANE,
    ],
    [
      '18',
      () =>
        Story.typed({}, 'unknown')
          .look({ progress: true })
          .after(3 * SECOND),
      'undelivered/unconfirmed',
      [/Nobody knows whether.*within 2s/],
      IN_PANE,
    ],
    [
      '25',
      () => beat(beat(headless(), { progress: true, text: 'Hi' }), stall('stalled')),
      'timed_out/stalled',
      [/^It stalled.*90 s/],
      HEADLESS,
    ],
    [
      '28',
      () => headless().report('completed', { reason: 'partial', result: 'Half' }),
      'completed/partial',
      [/--accept-partial.*may be incomplete/],
      ['output j1'],
    ],
    [
      '29',
      () => beat(headless(), stall('first_output')),
      'timed_out/first_output',
      [/^Its command never gave any output/],
      ['logs j1', ...HEADLESS.slice(1)],
    ],
    [
      '30',
      () => beat(headless(), { text: 'Half' }).after(MINUTE),
      'lost/runner_gone',
      [/killed or cut off.*30s/],
      HEADLESS,
    ],
  ])('incident %s', ([, story, status, patterns, commands]) => {
    const said = told(story());
    expect(`${said.status}/${said.reason ?? ''}`).toBe(status);
    for (const pattern of patterns) expect(said.text).toMatch(pattern);
    expect(said.commands).toEqual(commands);
  });
});

describe('other statuses', () => {
  const ask = { detail: 'rm -rf build', ask: { key: 'k' } };
  const again = { queuePlace: 9, bridge: { name: 'b', online: true } };
  test.for<[string, () => Story, RegExp, string | RegExp, boolean]>([
    ['without a pane', () => new Story(), /gives it to nobody/, 'wait j1', false],
    ['typed', () => Story.typed(), /being typed/, 'wait j1', false],
    ['held', () => Story.waiting().apply(setHeld, true), /person holds/, 'resume tmux:a', true],
    [
      'a dialog',
      () => Story.running().look({ condition: 'dialog' }),
      /only a person/,
      'bridge inspect tmux:a',
      true,
    ],
    [
      'permission',
      () => Story.running().report('permission_required'),
      /waits for permission/,
      'bridge inspect tmux:a',
      true,
    ],
    [
      'approval',
      () => Story.running().report('permission_required', ask),
      /asks "rm -rf build"/,
      /^approve j1/,
      true,
    ],
    [
      'a usage limit',
      () => Story.running().look({ condition: 'usage_limit', reset_at_ms: EPOCH + HOUR }),
      /usage limit.*reset is at/,
      'wait j1',
      false,
    ],
    [
      'a limit with no end',
      () => Story.running().look({ condition: 'usage_limit' }),
      /did not say when/,
      'bridge inspect tmux:a',
      true,
    ],
    ['a pool', () => new Story({ role: 'qa' }), /role qa to be free/, 'agent list', false],
    [
      'an empty pool',
      () => new Story({ role: 'qa' }).apply(setPoolEmpty, true),
      /no agent has the role qa/,
      'agent list',
      true,
    ],
    [
      'reserved paths',
      () => {
        const story = new Story();
        story.job = { ...story.job, phase: 'reserving' };
        return story.apply(followPaths, { kind: 'reserved', path: 'src', by: 'ann', until: null });
      },
      /src is reserved by ann/,
      'reservations',
      false,
    ],
    [
      'never ready',
      () => Story.waiting().after(HOUR),
      /Nothing was typed in 10m[\s\S]*That is final/,
      'agent list',
      false,
    ],
    [
      'a guess that stood',
      () => silent().after(25 * HOUR),
      /now final/,
      'logs j1 --screens',
      false,
    ],
    [
      'reopened',
      () => silent().report('progress'),
      /27s after the verdict, and reopened/,
      'wait j1',
      false,
    ],
    [
      'resolved',
      () => silent().apply(resolve, { status: 'error' }),
      /person resolved it as error, when it was timed_out/,
      'logs j1',
      false,
    ],
    [
      'a result after a cancel',
      () => Story.running().apply(cancel, {}).report('completed'),
      /was refused. The job was already cancelled/,
      'logs j1',
      false,
    ],
    [
      'news after the deadline',
      () => alive(Story.running(), 61, BUSY).report('progress'),
      /refused. After the deadline/,
      'logs j1 --screens',
      false,
    ],
    [
      'an old result',
      () => Story.running().report('error').apply(retry, again).report('completed'),
      /set aside: it is for attempt 1/,
      'logs j1',
      false,
    ],
    [
      'a withdrawn retry',
      () => silent().apply(retry, again).report('completed'),
      /retry was withdrawn/,
      'output j1',
      false,
    ],
    [
      'no result',
      () => headless().report('error', { reason: 'no_result' }),
      /without giving a result/,
      'logs j1',
      false,
    ],
  ])('%s', ([, story, pattern, command, needsPerson]) => {
    const said = told(story());
    expect(said.text).toMatch(pattern);
    expect(said.commands[0]).toMatch(
      typeof command === 'string' ? new RegExp(`^${command}$`) : command,
    );
    expect(said.needs_person).toBe(needsPerson);
  });

  test('each condition of a pane has words of its own', () => {
    const whys = conditionSchema.options.map(
      (condition) => told(Story.waiting().look({ condition })).why,
    );
    expect(new Set(whys).size).toBe(whys.length);
    for (const condition of conditionSchema.options)
      expect(whys.join()).not.toContain(`pane is ${condition}.`);
  });

  test('no retry is advised while the agent still works', () => {
    const { commands } = told(silent(), [], [{ job_id: 'j1', status: 'working' }]);
    expect(commands).toEqual(['wait j1 --final', 'logs j1 --screens', 'resolve j1 --completed']);
  });

  test('a target stays one word of the command', () => {
    const story = Story.running({ target: 'tmux:$2 b' }).look({ condition: 'dialog' });
    expect(told(story).commands[0]).toBe("bridge inspect 'tmux:$2 b'");
  });

  test('--after points at the job that is in the way', () => {
    const [first, second] = [silent(), new Story({ after: ['j1'] }, 2)];
    expect(told(second, [first]).why).toMatch(/job j1, which is timed_out.*neither starts it/);
    second.apply(followPredecessor, first.report('error').job);
    expect(told(second, [first]).why).toMatch(/never started/);
    expect(told(second, [first]).commands).toEqual(['explain j1']);
  });

  test('a loop points at its leg, and is never retried', () => {
    const loop = new Story({
      target: 'tmux:a',
      loop: { reviewer_target: 'tmux:b', max_rounds: 2 },
    });
    loop.take(beginLoop(loop.job, loop.job.work as any, loop.now).step);
    const leg = silent();
    leg.job = { ...leg.job, id: 'j1.w1', origin: { ...leg.job.origin, parent: 'j1' } };
    loop.take(followLeg(loop.job, leg.job, null, loop.now).step).after(2 * HOUR);
    expect(told(loop, [leg]).why).toMatch(/deadline while it waited for job j1.w1/);
    expect(told(loop, [leg]).commands).toEqual(['explain j1.w1', 'cancel j1']);
  });
});

test('a report counts neither a gap nor an older job, and names the gap', () => {
  const usage = { input_tokens: 10, output_tokens: 5, cached_tokens: 0, cost_usd: null };
  const [slept, old] = [
    new Story({ limits: { timeout_ms: 99 * HOUR, idle_timeout_ms: 99 * HOUR } }),
    new Story({}, 2),
  ];
  old.report('completed', { usage });
  slept
    .after(HOUR)
    .report('started')
    .after(9 * HOUR)
    .report('completed', { usage });
  const gap: any = {
    kind: 'gap',
    at: new Date(EPOCH + 9.5 * HOUR).toISOString(),
    duration_ms: 8 * HOUR,
  };
  const summary = summarise(fleetOf([slept, old]), [gap], { sinceMs: EPOCH + MINUTE });
  expect(summary.spent).toEqual({ duration_ms: HOUR, usage });
  expect(summary.finished.map((row) => row.job_id)).toEqual(['j1']);
  expect(summaryLines(summary).join('\n')).toMatch(
    /1h of agents' time[\s\S]*slept or the mesh was down for 8h/,
  );
});
