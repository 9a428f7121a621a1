import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { openPane } from './agent-pane.ts';
import { KINDS } from './agents.ts';
import { APPROVAL, accept, type BridgedAgent, bridgedAgent, report } from './bridged-agent.ts';

const TURN_END = ['--complete-on', 'turn-end'];
const REMINDER = 'Reminder from jobwire';

/** Each report on a job: the hook's name for it, or `emit` and the event. */
async function reportsOn({ world }: BridgedAgent, jobId: string) {
  const reports = (await world.history(jobId)).flatMap((entry) => entry.report ?? []);
  const distinct = new Map(reports.map((one) => [one.id, one.hook ?? `emit ${one.event}`]));
  return [...distinct.values()];
}

async function expectAnswer({ world }: BridgedAgent, jobId: string, answer: string) {
  await world.reaches(jobId, { status: 'completed', reason: 'turn_end' });
  expect((await world.cli('output', jobId, '--json')).json.text).toBe(answer);
}

/** Whether the mock can send this agent a reply in several chunks. */
const streams = ({ agent }: BridgedAgent) => agent.kind === 'gemini' || agent.kind === 'qwen';

function hookReview(bridged: BridgedAgent) {
  test('a job waits at the review of new hooks', async () => {
    const { world, pane, on, submit } = bridged;
    on('Early job', () => [{ text: 'Reviewed.' }]);
    await pane.until(/Hooks need review/);
    const jobId = await submit('Early job', ...TURN_END);
    await world.reaches(jobId, {
      status: 'pending',
      detail: 'A dialog is open in the pane. Answer it there.',
    });
    await pane.press('Down');
    await pane.until(/› 2\. Trust all/);
    await accept(bridged);
    await expectAnswer(bridged, jobId, 'Reviewed.');
  });
}

function reporting(bridged: BridgedAgent) {
  test('a job completes through hooks alone', async () => {
    const { on, submit, heard } = bridged;
    const answer = 'It is "done".\n\nGröße: 5';
    const streamed = [
      { after: 'Looking.', shell: 'ls' },
      { after: answer.slice(0, 9), text: answer.slice(9) },
    ];
    on('Just answer', () => (streams(bridged) ? streamed : [{ shell: 'ls' }, { text: answer }]));
    const jobId = await submit('Just answer', ...TURN_END);
    await expectAnswer(bridged, jobId, answer);
    expect(await reportsOn(bridged, jobId)).toEqual(['prompt', 'tool', 'tool', 'turn_ended']);
    expect(heard(jobId)).toHaveLength(1);
  });

  test('the hook asks for a report, and emit then ends the job with no dialog', async () => {
    const { world, on, submit, heard, typed } = bridged;
    on('Forget to report', () => [{ text: 'I forgot.' }]);
    on(REMINDER, (turn) => [report(turn, 'completed', 'reminded')]);
    const jobId = await submit('Forget to report');
    await world.reaches(jobId, { status: 'completed', detail: 'reminded' });
    expect(heard(jobId)).toEqual([
      expect.stringContaining('Forget'),
      expect.stringContaining(REMINDER),
    ]);
    expect(await typed(jobId)).toEqual(['prompt']);
    expect(await world.statuses(jobId)).not.toContain('blocked');
  });

  test('the hook asks only once, and the job stays open', async () => {
    const { world, on, submit, heard } = bridged;
    on(REMINDER, () => [{ text: 'I will not.' }]);
    const jobId = await submit('Never report');
    const turnEnds = async () =>
      (await reportsOn(bridged, jobId)).filter((one) => one === 'turn_ended');
    await until(async () => (await turnEnds()).length >= 2);
    await world.witness(2000);
    expect(heard(jobId)).toHaveLength(2);
    expect(await world.state(jobId)).toMatchObject({ status: 'running' });
    await world.cli('resolve', jobId, '--error');
  });

  test('another command still asks, which blocks the job; a report needs no reminder', async () => {
    const { world, agent, pane, on, submit, heard } = bridged;
    on('Mark it', (turn) => [
      report(turn, 'started'),
      { shell: 'touch ../marker', escalate: true },
      report(turn, 'completed', 'marked'),
      { text: 'The mark is made.' },
    ]);
    const jobId = await submit('Mark it');
    await world.reaches(jobId, { status: 'blocked', reason: 'permission_required' });
    expect((await pane.until(APPROVAL)).screen).toContain('touch ../marker');
    expect(await reportsOn(bridged, jobId)).toEqual(
      expect.arrayContaining(['emit started', 'permission']),
    );
    expect(existsSync(join(agent.home, 'marker'))).toBe(false);
    await accept(bridged);
    await world.reaches(jobId, { status: 'completed', detail: 'marked' });
    expect(existsSync(join(agent.home, 'marker'))).toBe(true);
    await pane.until(/The mark is made/);
    await world.witness(2000);
    expect(heard(jobId)).toHaveLength(1);
  });
}

function failures(bridged: BridgedAgent) {
  test.for(['at once', 'after a tool'])(
    'a turn that fails %s does not complete a job',
    async (when) => {
      const { world, agent, model, on, submit } = bridged;
      const before =
        when === 'at once' ? [] : [{ shell: 'ls', after: streams(bridged) ? 'Looking.' : '' }];
      on(`Fail ${when}`, () => [...before, { status: 400 }]);
      const jobId = await submit(`Fail ${when}`, ...TURN_END);
      await until(() =>
        model.turns.some(
          ({ prompt, toolResults }) =>
            prompt.includes(jobId) && toolResults.length === before.length,
        ),
      );
      // Codex calls no hook after a failure.
      if (agent.kind !== 'codex') {
        await until(async () => (await reportsOn(bridged, jobId)).includes('turn_failed'));
      }
      await world.witness(2000);
      expect(await world.state(jobId)).toMatchObject({ status: 'running' });
      await world.cli('resolve', jobId, '--error');
    },
  );
}

function sharedDaemon(bridged: BridgedAgent) {
  test('45: two panes that share a daemon each complete their own job', async () => {
    const { world, agent, on, submit } = bridged;
    await openPane(agent, { session: 'second' });
    // Each tool waits for the other, so both turns are open at once.
    const meets = (mine: string, other: string) => [
      { shell: `echo "$TMUX_PANE" > ${mine}; until [ -e ${other} ]; do sleep 0.1; done` },
      { text: `The ${mine} answer` },
    ];
    on('Left job', () => meets('left', 'right'));
    on('Right job', () => meets('right', 'left'));
    const right = await world.submit(
      '--agent-session',
      'tmux:second',
      '--prompt',
      'Right job',
      ...TURN_END,
    );
    await until(() => existsSync(join(agent.workdir, 'right')));
    const left = await submit('Left job', ...TURN_END);
    await expectAnswer(bridged, left, 'The left answer');
    await expectAnswer(bridged, right, 'The right answer');
    // The hazard itself: the second pane's command had the first pane's variables.
    const paneOf = (name: string) => readFileSync(join(agent.workdir, name), 'utf8').trim();
    expect([paneOf('left'), paneOf('right')]).toEqual(['%0', '%0']);
  });
}

describe.for(KINDS)('%s', (kind) => {
  const bridged = bridgedAgent(kind, { hooks: ['--allow-emit'] });
  if (kind === 'codex') hookReview(bridged);
  reporting(bridged);
  failures(bridged);
  if (kind === 'codex') sharedDaemon(bridged);
});
