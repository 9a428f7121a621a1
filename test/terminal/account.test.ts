import fc from 'fast-check';
import { expect, test } from 'vitest';
import { groupViewOf, overviewOf } from '../../dashboard/lists.ts';
import { conditionSchema } from '../../protocol/bridge.ts';
import { stateOf } from '../../registry/rules/state.ts';
import { SECTION_ORDER } from '../../views/account.ts';
import { noticeFrom } from '../../views/notice.ts';
import { questionOf } from '../../views/question.ts';
import { oneLine } from '../../views/safe-text.ts';
import { explanationFrom, summaryFrom, wholeFleet } from '../../views/source.ts';
import { frameOf } from '../../views/top-frame.ts';
import { forAll, pick } from '../fuzz/inputs.ts';
import { Engine } from '../rules/engine.ts';
import { HOUR, MINUTE } from '../rules/given.ts';
import { recorded } from '../support/scripted-agent.ts';

const IDS = ['a', 'b', 'c', 'd'];
const id = pick(IDS);
const pane = pick(['p', 'q']);
const act = (name: string, ...parts: fc.Arbitrary<any>[]) => fc.tuple(fc.constant(name), ...parts);

const KINDS = [
  {},
  { target: 'tmux:p' },
  { target: 'tmux:p' },
  { target: 'tmux:q' },
  { target: 'typo/tmux:p' },
  { role: 'w' },
  { role: 'nobody' },
  { after: ['a'] },
];
const step = fc.oneof(
  { weight: 3, arbitrary: act('show', pane, pick(conditionSchema.options)) },
  { weight: 2, arbitrary: act('deliver', id) },
  act('report', id, pick(['started', 'permission_required', 'completed', 'error'])),
  act('ask', id),
  act('hold', pane, fc.boolean()),
  act('bridge', pick([true, true, false])),
  act('pass', pick([MINUTE, 20 * MINUTE, 9 * HOUR])),
  act('command', pick(['cancel', 'retry']), id),
);

/** The states come from the registry's own rules, so each is one that can occur. */
function play(kinds: object[], steps: any[][]) {
  const mesh = new Engine();
  let isOnline = true;
  const conditions = { p: 'ready', q: 'ready' };
  const inPane = (name: string) =>
    IDS.filter(
      (job) => mesh.job(job)?.work.assignment?.pane === name && mesh.job(job).work.assignment.owned,
    );
  const look = () => {
    if (!isOnline) return;
    mesh.bridge('b');
    for (const job of IDS) {
      const { reason, target } = mesh.state(job) ?? {};
      if (reason === 'locating')
        mesh.see(job, { kind: 'located', pane: target.at(-1), workdir: null });
    }
    for (const [name, condition] of Object.entries(conditions)) {
      const [owner = null] = inPane(name);
      const status =
        { ready: 'idle', busy: 'working', dialog: 'blocked', shell: 'gone', gone: 'gone' }[
          condition
        ] ?? 'unknown';
      const liveness = {
        agent_id: `pane-${name}`,
        target: `tmux:${name}`,
        pane: name,
        bridge: 'b',
        status,
        ready: condition === 'ready',
        evidence: condition,
        job_id: owner,
      };
      mesh.apply({ type: 'liveness', agentId: liveness.agent_id, liveness });
      if (owner) mesh.look(owner, { condition });
    }
  };
  const moves = {
    show: (name, condition) => Object.assign(conditions, { [name]: condition }),
    deliver: (job) => isOnline && mesh.state(job)?.reason === 'ready' && mesh.deliver(job),
    report: (job, event) =>
      mesh.job(job) && mesh.report(job, event, { attempt: mesh.state(job).attempt }),
    ask: (job) =>
      mesh.job(job) &&
      mesh.report(job, 'permission_required', {
        attempt: mesh.state(job).attempt,
        detail: 'May I?',
        ask: { key: 'k' },
      }),
    hold: (name, held) => mesh.command('hold', name, { pane: name, target: `tmux:${name}`, held }),
    bridge: (online) => {
      isOnline = online;
      mesh.bridge('b', online);
    },
    pass: (ms) => mesh.pass(ms),
    command: (name, job) => mesh.command(name, job),
  };
  mesh.bridge('b');
  mesh.colleague('q', 'b');
  for (const [at, job] of IDS.entries()) mesh.command('submit', job, { group: 'g', ...kinds[at] });
  for (const [name, ...parts] of [['show', 'p', 'ready'], ...steps]) {
    moves[name](...parts);
    look();
  }
  const states = IDS.flatMap((job) => (mesh.job(job) ? stateOf(mesh.job(job)) : []));
  const agents = mesh.context.agents.all().map(({ liveness }) => ({
    ...liveness,
    ...(liveness.pane === 'q' ? { name: 'q', role: 'w' } : { name: null, role: null }),
    held: !!mesh.context.holds.get(liveness.pane),
  }));
  const source: any = {
    status: async (job) => mesh.state(job),
    list: () => states,
    agents: async () => agents,
    bridges: async () => [{ name: 'b', host: 'h', online: isOnline }],
    inspect: async () => ({ condition: 'dialog', screen: 'Delete it all?\n❯ 1. Yes\n  2. No' }),
    alerts: () => [],
    logs: () => [],
    task: async (job) => mesh.job(job).options,
  };
  return { states, source };
}

test('every front end agrees on who needs a person, and why', async () => {
  const reached = new Set<string>();
  const holds = async (kinds, steps) => {
    const { states, source } = play(kinds, steps);
    const summary = await summaryFrom(source, { sinceMs: 0 });
    const fleet = await wholeFleet(source);
    const pairs = (rows) => rows.map(({ job_id, why }) => [job_id, oneLine(why, 500)]).sort();
    const waiting = (rows) => pairs(rows.filter(({ section }) => section === 'waiting_on_you'));
    const expected = pairs(summary.waiting_on_you);

    const explained = await Promise.all(
      states.map(async ({ job_id }) => (await explanationFrom(source, job_id)).told),
    );
    expect(pairs(explained.filter((told) => told.needs_person))).toEqual(expected);
    const overview = overviewOf(fleet, states, {});
    expect([pairs(overview.needs), waiting(groupViewOf(fleet, 'g').jobs)]).toEqual([
      expected,
      expected,
    ]);
    for (const section of SECTION_ORDER)
      expect(pairs(overviewOf(fleet, states, { section }).jobs)).toEqual(pairs(summary[section]));
    const notice = await noticeFrom(
      source,
      states.map(({ job_id }) => ({ job_id, kind: 'blocked' })) as any,
    );
    expect(waiting(notice?.jobs ?? [])).toEqual(expected);
    const frame = frameOf(fleet, '');
    expect(/(\d+) waiting on you/.exec(frame[1])?.[1] ?? '0').toBe(`${expected.length}`);
    for (const [job, why] of expected)
      expect(frame.find((line) => line.startsWith(`${job} `))).toContain(why);

    for (const row of SECTION_ORDER.flatMap((section) => summary[section]))
      expect(row.why).not.toMatch(/undefined|null|NaN/);
    for (const { status, reason, why } of summary.waiting_on_you)
      reached.add(`${status}/${reason}${why.includes('"Delete it all?"') ? ' quoted' : ''}`);
  };
  await forAll(
    150,
    [
      fc.array(pick(KINDS), { minLength: 4, maxLength: 4 }),
      fc.array(step, { maxLength: 12, size: 'max' }),
    ],
    holds,
  );
  // Chance seldom leaves a dialog open past a deadline.
  await holds(
    [KINDS[1], KINDS[1], KINDS[5], KINDS[5]],
    [
      ['deliver', 'a'],
      ['show', 'p', 'dialog'],
      ['show', 'q', 'gone'],
      ['pass', MINUTE],
    ],
  );
  await holds(
    [KINDS[1], KINDS[3], {}, {}],
    [
      ['deliver', 'a'],
      ['deliver', 'b'],
      ['show', 'p', 'dialog'],
      ['pass', 9 * HOUR],
      ['pass', MINUTE],
    ],
  );
  const waits = 'held shell draft gone no_bridge no_agent pool queued'
    .split(' ')
    .map((reason) => `pending/${reason}`);
  expect([...reached]).toEqual(
    expect.arrayContaining([
      ...waits,
      'pending/dialog quoted',
      'blocked/dialog quoted',
      'timed_out/deadline quoted',
      'blocked/approval',
      'running/null',
    ]),
  );
});

test.for([
  ['claude', /touch \.\.\/marker\.txt \/ Do you want to proceed\?$/],
  ['codex', /^Would you like to run.*\$ touch \.\.\/marker\.txt$/],
  ['gemini', /touch \.\.\/marker\.txt \/ Allow execution of \[Shell\]\?$/],
  ['qwen', /touch \.\.\/marker\.txt.*\?$/],
] as const)("the question of %s's dialog is quoted with what it is about", ([agent, question]) => {
  expect(questionOf(recorded(`${agent}/80/approval`).screen)).toMatch(question);
});
