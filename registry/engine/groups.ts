import type { CommandBody } from '../../protocol/commands.ts';
import { DEFAULT_PARALLEL } from '../../protocol/groups.ts';
import { conflict } from '../rules/decide.ts';
import { giveTurn, haltOf, resumed, showHalt } from '../rules/groups.ts';
import type { Context, Done } from './context.ts';
import { forEachJob } from './guard.ts';
import { take } from './take.ts';

export function openGroup(context: Context, { if_new, ...given }: CommandBody<'open_group'>): Done {
  const known = context.groups.get(given.name);
  if (known && known.folder !== given.folder)
    return conflict(
      `The group ${known.name} is that of a plan for ${known.folder}. Choose another with --group.`,
    );
  const group =
    known && if_new
      ? known
      : { parallel: DEFAULT_PARALLEL, spent_usd: 0, failed_starts: 0, ...known, ...given };
  context.groups.put(group);
  return { result: group };
}

export function resumeGroup(
  context: Context,
  { name, ...limits }: CommandBody<'resume_group'>,
): Done {
  const known = context.groups.get(name);
  if (!known)
    return {
      refusal: {
        code: 'UNKNOWN_JOB',
        message: `No plan has the group ${name}. "jobwire list" shows the groups.`,
      },
    };
  const group = resumed(known, limits, context.now);
  if (haltOf(group, context.now))
    return conflict(
      `The group ${name} has spent $${group.spent_usd.toFixed(2)}, and is past that limit too. Give a higher one, or none.`,
    );
  context.groups.put(group);
  return { result: group };
}

/** Gives the jobs of each plan their turns, in order, or tells them why there are none (N4). */
export function paceGroups(context: Context): void {
  const { jobs, now } = context;
  for (const group of context.groups.all()) {
    const ids = jobs.groups.of('waiting', group.name);
    if (ids.size === 0) continue;
    const halt = haltOf(group, now);
    const room = halt ? 0 : group.parallel - jobs.groups.of('withTurn', group.name).size;
    const waiting = jobs.getAll(ids);
    const untold = waiting.filter(({ attempt }) => !attempt.detail !== !halt);
    if (halt && untold.length === waiting.length) context.batch.alert('halted', halt, now);
    forEachJob(context, 'group', untold, now, (job) => take(context, showHalt(job, halt, now)));
    if (room <= 0) continue;
    const next = waiting.sort((a, b) => a.attempt.queuePlace - b.attempt.queuePlace).slice(0, room);
    forEachJob(context, 'group', next, now, (job) => take(context, giveTurn(job, now)));
  }
}
