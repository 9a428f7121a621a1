import { appendFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { spoolReport } from '../../client/reports/emit.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { Exit, LaunchPlan } from '../../protocol/launches.ts';
import type { Run } from '../../protocol/runs.ts';
import { Attempt, type Ending } from '../headless/attempt.ts';
import { backOffMs } from '../headless/back-off.ts';
import { Beats } from '../headless/beats.ts';
import { type Conclusion, conclude } from '../headless/conclusion.ts';
import { isUsageLimit } from '../headless/decoders/failure.ts';
import { noteConversation } from './conversation.ts';
import type { LaunchFolder } from './folder.ts';

const FLUSH_MS = 10_000;
const MAX_LOG_BYTES = 16 * 1024;

export interface RunnerPlan extends Omit<NonNullable<LaunchPlan['headless']>, 'run'> {
  readonly run: Run;
  /** Whether the next attempt could resume this one's conversation, and the one that this resumes. */
  readonly resumes: boolean;
  readonly conversation: string | null;
  readonly watchdogArgv: readonly string[];
}

/** The endings after which the registry may have the job go again, so that they are no result (J16). */
async function interruption(
  plan: RunnerPlan,
  ending: Ending,
  { verdict, retryBecause }: Conclusion,
): Promise<Exit | undefined> {
  const { result, exit, stall, overBudget, hasWorked } = ending;
  const report = 'report' in verdict ? verdict.report : undefined;
  const why = report?.detail ?? '';
  if (overBudget || (report?.event === 'completed' && !retryBecause)) return undefined;
  if (isUsageLimit(result?.error ?? '')) {
    const { findResetMs } = await import('../panes/profiles/reset-time.ts');
    return { how: 'usage_limit', why, reset_at_ms: findResetMs(why, Date.now()) };
  }
  if (retryBecause && plan.run.retries > 0) return { how: 'failed', why: retryBecause };
  if (stall) return undefined;
  const hasNoResult = report?.reason === 'no_result';
  const wasKilled = exit.signal !== null || (hasNoResult && (exit.code ?? 0) > 128);
  if (wasKilled && (hasNoResult || plan.run.format === 'text')) return { how: 'gone', why };
  if (hasNoResult) return { how: hasWorked ? 'gone' : 'cannot_run', why };
  return plan.conversation && !hasWorked && !result?.transient
    ? { how: 'cannot_run', why }
    : undefined;
}

/**
 * Runs one attempt of a headless job for a bridge. It needs neither the bridge nor the mesh: its
 * beats, its result and its ending go into the launch's folder.
 */
export async function runLaunch(
  folder: LaunchFolder,
  jobId: string,
  number: number,
): Promise<void> {
  const plan: RunnerPlan = JSON.parse(folder.read('plan.json') ?? '');
  const { run, limits, spent, conversation, watchdogArgv } = plan;
  const beats = new Beats(
    async (beat) => appendFileSync(folder.pathOf('beats.jsonl'), `${JSON.stringify(beat)}\n`),
    number,
    limits,
  );
  if (plan.retried > 0) await sleep(backOffMs(plan.retried));
  let log = '';
  const attempt = new Attempt({
    run,
    limits,
    spent,
    beats,
    conversation,
    job: { jobId, attempt: number, workdir: process.cwd() },
    onConversation: (id) => plan.resumes && noteConversation(jobId, id),
    stdout: new Writable({ write: (_chunk, _encoding, done) => done() }),
    command: {
      watchdogArgv,
      input: Readable.from([Buffer.from(run.input ?? '')]),
      stderr: new Writable({
        write: (chunk, _encoding, done) => {
          log = (log + chunk).slice(-MAX_LOG_BYTES);
          done();
        },
      }),
    },
  });
  let exit: Exit;
  try {
    const ending = await attempt.run();
    const conclusion = conclude(run, ending);
    const { verdict } = conclusion;
    const interrupted = await interruption(plan, ending, conclusion);
    if (!interrupted && 'stall' in verdict) beats.stall(verdict.stall);
    if (!interrupted && 'report' in verdict)
      spoolReport({ ...verdict.report, jobId, attempt: number }, folder.path);
    exit = interrupted ?? { how: 'finished', why: 'The command has ended.' };
  } catch (error) {
    exit = { how: 'cannot_run', why: messageOf(error) };
  }
  await beats.close(FLUSH_MS);
  folder.end({ ...exit, screen: log.trim() || undefined });
}
