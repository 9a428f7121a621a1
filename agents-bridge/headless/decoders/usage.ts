import type { Usage } from './events.ts';
import { countOf, fieldsOf } from './fields.ts';
import { track } from './limits.ts';

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cachedTokens: 0, costUsd: null };

function combine(a: Usage, b: Usage, operation: (a: number, b: number) => number): Usage {
  const priced = a.costUsd !== null || b.costUsd !== null;
  return {
    inputTokens: operation(a.inputTokens, b.inputTokens),
    outputTokens: operation(a.outputTokens, b.outputTokens),
    cachedTokens: operation(a.cachedTokens, b.cachedTokens),
    costUsd: priced ? operation(a.costUsd ?? 0, b.costUsd ?? 0) : null,
  };
}

export function addUsage(a: Usage, b: Usage): Usage {
  return combine(a, b, (x, y) => x + y);
}

/** Reads counts whose `input_tokens` already includes the cached ones, named by `cachedKey`. */
export function inclusiveUsage(counts: unknown, cachedKey: string): Usage {
  const fields = fieldsOf(counts);
  return {
    inputTokens: countOf(fields.input_tokens),
    outputTokens: countOf(fields.output_tokens),
    cachedTokens: countOf(fields[cachedKey]),
    costUsd: null,
  };
}

/** Reads the Messages API's counts, whose `input_tokens` leaves out cache reads and writes. */
export function anthropicUsage(counts: unknown): Usage {
  const usage = inclusiveUsage(counts, 'cache_read_input_tokens');
  const written = countOf(fieldsOf(counts).cache_creation_input_tokens);
  return { ...usage, inputTokens: usage.inputTokens + usage.cachedTokens + written };
}

/** A total that only rises, however often a count is repeated. */
export class UsageMeter {
  total: Usage = NO_USAGE;
  private readonly byMessage = new Map<string, Usage>();

  /** Takes the counts so far of one message. */
  countMessage(id: string, usage: Usage): void {
    const before = this.byMessage.get(id) ?? NO_USAGE;
    const growth = combine(usage, before, (now, then) => Math.max(0, now - then));
    track(this.byMessage, id, addUsage(before, growth));
    this.total = addUsage(this.total, growth);
  }

  /** Takes the agent's own total, which covers the messages already counted. */
  countTotal(usage: Usage): void {
    this.total = combine(this.total, usage, Math.max);
  }
}
