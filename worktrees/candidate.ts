import type { Git } from '../client/git/git.ts';
import {
  type ChoreNews,
  type ChorePlan,
  MAX_CHECK_OUTPUT_BYTES,
  MAX_LISTED_FILES,
} from '../protocol/chores.ts';
import { changesBetween, commitToLand, merge, subjectOf } from './commits.ts';
import type { UserFiles } from './user-checkout.ts';

/** The second trailer tells this job's landing from that of an older job with the same id. */
function trailersOf(jobId: string, { work }: ChorePlan): string[] {
  return [`Jobwire-Job: ${jobId}`, `Jobwire-Work: ${work?.commit}`];
}

/** M5: the commit with which this work has landed, if it has. It is found even after the user has rebased the branch. */
export async function findLanding(
  git: Git,
  jobId: string,
  plan: ChorePlan,
): Promise<string | undefined> {
  const tip = await git.tipOf(plan.land ?? '');
  const greps = trailersOf(jobId, plan).map(
    (trailer) => `--grep=^${trailer.replaceAll('.', '\\.')}$`,
  );
  const search = [
    'rev-list',
    '-1',
    '--basic-regexp',
    '--all-match',
    ...greps,
    `${plan.work?.base}..${tip}`,
  ];
  return (tip && (await git.text(search))) || undefined;
}

/** M1: one commit with the job's work on top of `parent`, or why there can be none. */
export async function commitOnto(
  git: Git,
  parent: string,
  jobId: string,
  plan: ChorePlan,
  user: UserFiles | undefined,
): Promise<{ commit: string } | { news: ChoreNews }> {
  const { tree, conflicts, messages } = await merge(git, parent, plan.work?.commit ?? '');
  if (conflicts.length > 0)
    return {
      news: {
        is: 'conflict',
        files: conflicts.slice(0, MAX_LISTED_FILES),
        output: messages.slice(0, MAX_CHECK_OUTPUT_BYTES),
      },
    };
  const changes = await changesBetween(git, parent, tree);
  if (changes.length === 0) return { news: { is: 'unchanged' } };
  const why = await user?.obstacleTo(changes);
  if (why) return { news: { is: 'obstructed', obstacle: { by: 'checkout_dirty', why } } };
  const message = [subjectOf(plan.subject), '', ...trailersOf(jobId, plan)].join('\n');
  return { commit: await commitToLand(git, { tree, parents: [parent], message }) };
}
