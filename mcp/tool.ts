import { z } from 'zod';
import type { Mesh } from '../client/mesh.ts';
import type { Session } from '../client/session.ts';
import { badUsage } from '../protocol/errors.ts';

/** Codex and the SDK's client give a call 60 s. */
export const CALL_LIMIT_MS = 55_000;

export interface Call {
  readonly mesh: Mesh;
  readonly session: Session;
  readonly signal: AbortSignal;
  readonly startedAtMs: number;
}

export interface Tool<Shape extends z.ZodRawShape = z.ZodRawShape> {
  readonly description: string;
  readonly input: Shape;
  readonly readOnly?: true;
  /** What to say when the broker refuses it: a PUBACK gives the client no reason. */
  readonly refusal?: string;
  run(input: z.output<z.ZodObject<Shape>>, call: Call): Promise<object>;
}

export function tool<Shape extends z.ZodRawShape>(definition: Tool<Shape>): Tool {
  return definition as Tool;
}

/** A mistyped option is refused, since the caller would take it to have had its effect. */
export function knownInput(
  { input }: Tool,
  given: Record<string, unknown>,
): Record<string, unknown> {
  // Gemini CLI adds this one to every tool, for its own use.
  const { wait_for_previous: _, ...own } = given;
  const unknown = Object.keys(own).find((name) => !Object.hasOwn(input, name));
  if (unknown !== undefined)
    throw badUsage(
      `This tool has no option "${unknown}". It takes ${Object.keys(input).join(', ') || 'none'}.`,
    );
  return own;
}

export const keyField = z.string().min(1).max(180);

export const maxWaitField = z
  .number()
  .min(0)
  .default(45)
  .describe('Return after this many seconds even if it is not over. More than 50 counts as 50.');

/** Runs a wait until the call's time is up, which is no failure. */
export async function waitAtMost(
  seconds: number,
  call: Call,
  wait: (signal: AbortSignal) => Promise<unknown>,
): Promise<void> {
  const over = new AbortController();
  const leftMs = call.startedAtMs + Math.min(seconds, 50) * 1000 - performance.now();
  const timer = setTimeout(() => over.abort(), Math.max(0, leftMs));
  try {
    await wait(AbortSignal.any([over.signal, call.signal]));
  } catch (error) {
    if (!over.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
    over.abort();
  }
}
