import type { EmitOptions } from '../../client/reports/emit.ts';
import { MAX_MESSAGE_BYTES } from '../../protocol/basics.ts';
import type { Beat, Run } from '../../protocol/runs.ts';
import type { Ending } from './attempt.ts';

/** The conventional exit status for "try again later". */
const EX_TEMPFAIL = 75;
/** Room for the rest of the report. */
const MAX_RESULT_JSON_BYTES = MAX_MESSAGE_BYTES - 128 * 1024;

export type Result = Pick<EmitOptions, 'event' | 'detail' | 'data' | 'result' | 'reason' | 'usage'>;

export interface Conclusion {
  /** What to tell the mesh, unless the attempt is retried. */
  readonly verdict: { readonly report: Result } | { readonly stall: NonNullable<Beat['stall']> };
  /** Why another attempt is both worth it and safe, if it is. */
  readonly retryBecause?: string;
}

function cutToFit(text: string): string {
  const bytes = Buffer.byteLength(JSON.stringify(text));
  if (bytes <= MAX_RESULT_JSON_BYTES) return text;
  return cutToFit(text.slice(0, Math.floor((0.95 * text.length * MAX_RESULT_JSON_BYTES) / bytes)));
}

function report(ending: Ending, fields: Result, cut: boolean = false): Conclusion['verdict'] {
  const result = fields.result === undefined ? undefined : cutToFit(fields.result);
  const refusals = ending.result?.refusals ?? [];
  const data = {
    exit_code: ending.exit.code ?? undefined,
    signal: ending.exit.signal ?? undefined,
    refusals: refusals.length > 0 ? refusals : undefined,
    truncated: cut || result !== fields.result || undefined,
    partial: fields.reason === 'partial' || undefined,
  };
  const firstLine = result?.trimStart().split('\n', 1)[0]?.slice(0, 200);
  const tools = refusals.map(({ tool }) => tool).join(', ');
  const refused = refusals.length > 0 ? `Refused: ${tools.slice(0, 200)}. ` : '';
  const detail = `${refused}${fields.detail ?? firstLine ?? ''}`.trim() || undefined;
  return { report: { ...fields, result, detail, data, usage: ending.usage } };
}

function howItExited({ exit }: Ending): string {
  return exit.signal
    ? `The command was ended by ${exit.signal}.`
    : `The command exited with status ${exit.code}.`;
}

function afterStall(run: Run, ending: Ending, stall: NonNullable<Ending['stall']>): Conclusion {
  const { partialContent, pendingToolUse, truncated } = stall;
  // A tool may have been called while the command was being stopped.
  const retryBecause = ending.work.unsafeToRetry ? undefined : stall.message;
  if (run.accept_partial && partialContent.trim() !== '' && !pendingToolUse) {
    const partial = { event: 'completed', reason: 'partial', result: partialContent } as const;
    return { verdict: report(ending, partial, truncated), retryBecause };
  }
  return {
    verdict: { stall: { reason: stall.phase, why: stall.message, fails: true } },
    retryBecause,
  };
}

/** What an attempt's ending means. Only the stream's own result, or for text the exit status, completes. */
export function conclude(run: Run, ending: Ending): Conclusion {
  const { result, stall, overBudget, exit, work } = ending;
  const plain = run.format === 'text';
  if (overBudget) {
    const detail = `The job used more than --${overBudget.replace('_', '-')} allows.`;
    const answer = result?.ok ? result.text : undefined;
    const verdict = report(ending, { event: 'error', reason: overBudget, detail, result: answer });
    return { verdict };
  }
  const needsCleanExit = plain || ending.waited;
  if (stall && (needsCleanExit || !result?.ok)) return afterStall(run, ending, stall);
  if (result?.ok && (!needsCleanExit || exit.code === 0)) {
    const verdict = report(ending, { event: 'completed', result: result.text }, result.truncated);
    return { verdict };
  }
  if (plain) {
    const detail = howItExited(ending);
    // What a killed command had written is interrupted, and no answer.
    const written = exit.signal ? undefined : result?.text;
    const verdict = report(ending, { event: 'error', detail, result: written }, result?.truncated);
    return { verdict, retryBecause: exit.code === EX_TEMPFAIL ? detail : undefined };
  }
  const reason = result?.reported && !result.ok ? undefined : 'no_result';
  const error = result?.error ?? 'The agent was still waiting for its background work.';
  const detail = [error, reason && howItExited(ending)].filter(Boolean).join(' ');
  const verdict = report(ending, { event: 'error', reason, detail });
  return { verdict, retryBecause: result?.transient && !work.unsafeToRetry ? detail : undefined };
}
