import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { badUsage, JobwireError } from '../../protocol/errors.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { addWaitFlags, awaitJobs, type WaitFlags } from './wait/await-jobs.ts';
import { takeOnce } from './wait/given-jobs.ts';

interface Flags extends ClientFlags, WaitFlags {
  readonly group?: string;
}

async function run(ids: string[], flags: Flags): Promise<void> {
  const { group } = flags;
  if ((ids.length === 0) === (group === undefined)) {
    throw badUsage('Name either job ids or a --group. See --help.');
  }
  await withMesh(flags, async (mesh) => {
    if (group === undefined)
      return void (await awaitJobs(mesh, { nextIds: async () => ids }, flags));
    const nextIds = async (): Promise<string[]> =>
      (await mesh.groups.jobs(group)).map(({ job_id }) => job_id);
    const given = await awaitJobs(
      mesh,
      { nextIds, group, takes: (state) => takeOnce(flags, state) },
      flags,
    );
    if (given.length === 0)
      throw new JobwireError(
        'CONFLICT',
        `--any has given every job of the group "${group}". "jobwire list" shows them again.`,
      );
  });
}

export function addWait(program: Command): void {
  const command = clientCommand(program, 'wait [ids...]', 'wait for jobs to end')
    .option('--group <name>', 'every job of this group, including those added meanwhile')
    .option('--any', 'stop at the first job that ends; with --group, each call gives another');
  addWaitFlags(command)
    .addHelpText(
      'after',
      '\nWith several jobs it is 0 if all completed, else that of the first one that did not.',
    )
    .action(run);
}
