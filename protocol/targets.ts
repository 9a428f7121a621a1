import { z } from 'zod';

const TARGET = /^(?:([A-Za-z0-9][\w.-]{0,63})\/)?((?:tmux|herdr):\P{Cc}{1,256})$/u;

export const targetSchema = z
  .string()
  .regex(TARGET, 'must be tmux:NAME or herdr:NAME, or BRIDGE/tmux:NAME for another host');

/** Splits `BRIDGE/tmux:NAME` into the bridge, if it names one, and what that bridge looks up. */
export function splitTarget(target: string): { bridge: string | null; local: string } {
  const match = TARGET.exec(target);
  return { bridge: match?.[1] ?? null, local: match?.[2] ?? target };
}
