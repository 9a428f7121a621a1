import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { KINDS, type Kind } from './agents.ts';
import {
  APPROVAL,
  accept,
  type BridgedAgent,
  bridgedAgent,
  type Plan,
  report,
} from './bridged-agent.ts';

/** Twice what the bridge takes to type into an agent that is ready. */
const LONG_ENOUGH_MS = 3000;

const answers =
  (answer: string): Plan =>
  (turn) => [report(turn, 'completed', answer)];

/** Runs `jobwire submit` to its end, and checks that the model got the prompt once and whole. */
async function deliver({ world, target, heard }: BridgedAgent, prompt: string, ...flags: string[]) {
  const args = ['submit', ...target, '--prompt-file', '-', '--max-wait', '40s', '--json', ...flags];
  const submitted = await world.spawn([...world.bin, ...args], { input: prompt }).done;
  expect(submitted.code, submitted.stdout).toBe(0);
  expect(heard(submitted.json.job_id)).toEqual([expect.stringContaining(prompt)]);
  return submitted.json;
}

async function expectWaitsAtDialog({ world, typed, heard }: BridgedAgent, jobId: string) {
  await world.reaches(jobId, { detail: 'A dialog is open in the pane. Answer it there.' });
  await world.witness(LONG_ENOUGH_MS);
  expect(await world.state(jobId)).toMatchObject({ status: 'pending' });
  expect(await typed(jobId)).toEqual([]);
  expect(heard(jobId)).toEqual([]);
}

function untilIdle({ world }: BridgedAgent) {
  return until(async () => (await world.cli('agent', 'list', '--json')).json.status === 'idle');
}

/** Codex runs `emit` in its sandbox. The others ask first, as about any command. */
async function allowReport(bridged: BridgedAgent, jobId: string) {
  const { world, agent } = bridged;
  if (agent.kind !== 'codex') {
    await world.reaches(jobId, { status: 'blocked', reason: 'dialog' });
    await accept(bridged);
  }
  return world.reaches(jobId, { status: 'completed' });
}

function withDialogs(kind: Kind) {
  const bridged = bridgedAgent(kind, { trusted: false, fromShell: true });

  test('22: a job waits at the trust dialog, and is delivered after it', async () => {
    const { pane, on, submit, heard } = bridged;
    on('First job', answers('trusted'));
    await pane.until(/[Tt]rust (this|the files)/);
    const jobId = await submit('First job');
    await expectWaitsAtDialog(bridged, jobId);
    if (kind === 'claude') {
      await pane.press('Down');
      await pane.until(/❯ Yes/);
    }
    await accept(bridged);
    expect(await allowReport(bridged, jobId)).toMatchObject({ detail: 'trusted', agent: kind });
    expect(heard('First job')).toHaveLength(1);
  });

  test("41: a job waits at a person's approval dialog, and is delivered after it", async () => {
    const { agent, pane, on, submit, heard } = bridged;
    on('Mark it', () => [{ shell: 'touch ../marker', escalate: true }]);
    on('Second job', answers('approved'));
    await untilIdle(bridged);
    await pane.submit('Mark it');
    await pane.until(APPROVAL);
    const jobId = await submit('Second job');
    await expectWaitsAtDialog(bridged, jobId);
    expect(existsSync(join(agent.home, 'marker'))).toBe(false);
    await accept(bridged);
    expect(await allowReport(bridged, jobId)).toMatchObject({ detail: 'approved' });
    expect(existsSync(join(agent.home, 'marker'))).toBe(true);
    expect(heard('Second job')).toHaveLength(1);
  });

  test('a job is blocked by its own approval dialog, and then goes on', async () => {
    const { world, on, submit } = bridged;
    on('Third job', (turn) => [
      { shell: 'touch ../third; sleep 2', escalate: true },
      report(turn, 'completed', 'went on'),
    ]);
    const jobId = await submit('Third job');
    await world.reaches(jobId, { status: 'blocked', reason: 'dialog' });
    await accept(bridged);
    await world.reaches(jobId, { status: 'running' });
    expect(await allowReport(bridged, jobId)).toMatchObject({ detail: 'went on' });
  });

  test('11: a job is lost when its agent exits to the shell', async () => {
    const { world, pane, on, submit } = bridged;
    on('Last job', () => [{ text: 'I will not report.' }]);
    const jobId = await submit('Last job');
    await pane.until(/will not report/);
    await untilIdle(bridged);
    await pane.submit('/quit');
    const waited = await world.cli('wait', jobId, '--max-wait', '30s', '--json');
    expect(waited.json).toMatchObject({ status: 'lost', reason: 'agent_exited' });
    expect(waited.code).toBe(6);
  });
}

function prompts(kind: Kind, bridged: BridgedAgent) {
  test("21: a multi-line prompt arrives intact, and the note's commands report", async () => {
    const { world, on } = bridged;
    on('Review this', (turn) => [report(turn, 'started'), report(turn, 'completed', 'Looks good')]);
    const state = await deliver(bridged, 'Review this:\n\nit\'s "$HOME" & `größe`\n');
    expect(state).toMatchObject({ status: 'completed', detail: 'Looks good', agent: kind });
    const logs = await world.cli('logs', state.job_id, '--json');
    const reports = logs.jsonLines.flatMap((entry) => entry.report ?? []);
    const direct = reports.filter((one) => one.spool_age_ms === undefined);
    expect([...new Set(reports.map((one) => one.event))]).toEqual(['started', 'completed']);
    // Codex's sandbox blocks every socket. Elsewhere the spooled copy may win the race.
    if (kind === 'codex') expect(direct).toEqual([]);
  });

  test('43: a 20 KB prompt arrives whole, once', async () => {
    bridged.on('Line 0 ', answers('read it all'));
    const lines = Array.from({ length: 400 }, (_, at) => `${`Line ${at} `.padEnd(50, '.')}\n`);
    expect(await deliver(bridged, lines.join(''))).toMatchObject({ detail: 'read it all' });
    expect(bridged.heard('[Pasted')).toEqual([]);
  });

  test('42: a prompt that starts with ! reaches the model as text', async () => {
    bridged.on('!touch', answers('only text'));
    expect(await deliver(bridged, '!touch ran\n')).toMatchObject({ detail: 'only text' });
    expect(existsSync(join(bridged.agent.workdir, 'ran'))).toBe(false);
  });

  test('--fresh starts a new conversation', async () => {
    const earlier = () => bridged.model.turns.at(-1)?.earlier.join();
    expect(earlier()).toContain('Review this');
    bridged.on('Start over', answers('afresh'));
    const { job_id } = await deliver(bridged, 'Start over\n', '--fresh');
    expect(await bridged.typed(job_id)).toEqual(['fresh', 'prompt']);
    expect(earlier()).not.toContain('Review this');
  });

  test('--nudge reminds an agent that stopped without a report', async () => {
    const { world, on, submit, heard, typed } = bridged;
    on('Reminder from jobwire', answers('reminded'));
    const jobId = await submit('Forget to report', '--nudge');
    await world.reaches(jobId, { status: 'completed', detail: 'reminded' });
    expect(await typed(jobId)).toEqual(['prompt', 'nudge']);
    expect(heard(jobId)).toHaveLength(2);
  });
}

function interruptions(kind: Kind, bridged: BridgedAgent) {
  test.for([
    ['before any output', undefined],
    ['in mid-answer', 'So far\n\nand\n'],
  ])('cancel interrupts a turn stalled %s, and the next job runs', async ([when, after]) => {
    const { world, on, submit, heard, typed } = bridged;
    on(`Stall ${when}`, () => [{ stall: true, after }]);
    on('Next in line', answers('my turn'));
    const stalled = await submit(`Stall ${when}`);
    const next = await submit('Next in line');
    await until(() => heard(stalled).length > 0);
    await world.reaches(stalled, { status: 'running' });
    expect((await world.cli('cancel', stalled)).code).toBe(0);
    await world.reaches(next, { status: 'completed', detail: 'my turn' });
    expect(await typed(stalled)).toEqual(['prompt', 'interrupt']);
    expect(heard(stalled)).toHaveLength(1);
    expect(heard(next)).toEqual([expect.not.stringContaining(stalled)]);
  });

  async function hitLimit(afterMs: number) {
    const { world, on, submit } = bridged;
    let resetAt: Date | undefined;
    on('Use up the quota', (job) => {
      on('ontinue', () => [report(job, 'completed', 'after the reset')]);
      resetAt ??= new Date(Date.now() + afterMs);
      return [{ usageLimitUntil: resetAt }];
    });
    const jobId = await submit('Use up the quota');
    const state = await world.reaches(jobId, { status: 'blocked', reason: 'usage_limit' });
    // Most banners drop the seconds.
    expect(Math.abs(Date.parse(state.reset_at ?? '') - Number(resetAt))).toBeLessThan(61_000);
    return jobId;
  }

  if (kind === 'gemini') {
    test('10: a usage limit blocks the job, and its menu is left alone', async () => {
      const jobId = await hitLimit(3 * 3_600_000);
      await bridged.world.witness(LONG_ENOUGH_MS);
      expect((await bridged.pane.view()).screen).toContain('1. Keep trying');
      expect(await bridged.typed(jobId)).toEqual(['prompt']);
    });
    return;
  }

  test('10: a usage limit blocks the job, which gets one "continue" after the reset', async () => {
    const { world, heard, typed } = bridged;
    const jobId = await hitLimit(5000);
    const waited = await world.cli('wait', jobId, '--max-wait', '90s', '--json');
    expect(waited.json).toMatchObject({ status: 'completed', detail: 'after the reset' });
    expect(await typed(jobId)).toEqual(['prompt', 'continue']);
    expect(heard('ontinue')).toEqual(['continue']);
  });
}

describe.for(KINDS)('%s', (kind) => {
  describe('with dialogs', () => withDialogs(kind));

  describe('unattended', () => {
    const bridged = bridgedAgent(kind, { allowShell: true, subscription: true });
    prompts(kind, bridged);
    interruptions(kind, bridged);
  });
});
