import { createHash } from 'node:crypto';
import type { CommandBody } from './commands.ts';

/** S7: a digest for each agent that a submission may start, and one for all else in it that has a command run. */
export function grantDigestsOf({
  start,
  worktree,
  check,
  protect,
  land,
  fixes,
}: CommandBody<'submit'>): string[] {
  const parts = [...(start?.agents ?? []), [start?.bridge, worktree, check, protect, land, fixes]];
  return parts.map((part) => createHash('sha256').update(JSON.stringify(part)).digest('base64url'));
}
