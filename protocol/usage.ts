import { z } from 'zod';

const count = z.number().nonnegative();

/** The running total of one attempt. A later one replaces an earlier one, so none counts twice. */
export const usageSchema = z.object({
  /** All input, cached or not. */
  input_tokens: count,
  output_tokens: count,
  cached_tokens: count.default(0),
  cost_usd: count.nullable().default(null),
});
export type Usage = z.infer<typeof usageSchema>;

export function sumUsage(parts: readonly (Usage | null)[]): Usage | null {
  return parts.reduce((sum, part) => {
    if (!sum || !part) return sum ?? part;
    const costs = sum.cost_usd ?? part.cost_usd;
    return {
      input_tokens: sum.input_tokens + part.input_tokens,
      output_tokens: sum.output_tokens + part.output_tokens,
      cached_tokens: sum.cached_tokens + part.cached_tokens,
      cost_usd: costs === null ? null : (sum.cost_usd ?? 0) + (part.cost_usd ?? 0),
    };
  }, null);
}

export function tokensOf(usage: Usage | null): number {
  return usage ? usage.input_tokens + usage.output_tokens : 0;
}
