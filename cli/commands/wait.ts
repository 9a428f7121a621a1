import type { Command } from 'commander';
import type { Mesh } from '../../client/mesh.ts';
import { withMesh } from '../../client/one-off.ts';
import { collect } from '../../client/team/team.ts';
import { badUsage, JobwireError } from '../../protocol/errors.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { addWaitFlags, awaitJobs, type WaitFlags } from './wait/await-jobs.ts';

interface Flags extends ClientFlags, WaitFlags {
  readonly group?: string;
}

async function idsOfGroup(mesh: Mesh, group: string): Promise<string[]> {
  const ids = (await collect(mesh.list({ group }))).map((state) => state.job_id);
  if (ids.length > 0) return ids;
  const message = `No job is in the group "${group}". "jobwire list" shows the groups.`;
  throw new JobwireError('UNKNOWN_JOB', message);
}

async function run(ids: string[], flags: Flags): Promise<void> {
  const { group } = flags;
  if ((ids.length === 0) === (group === undefined)) {
    throw badUsage('Name either job ids or a --group. See --help.');
  }
  await withMesh(flags, (mesh) =>
    awaitJobs(mesh, async () => (group === undefined ? ids : idsOfGroup(mesh, group)), flags),
  );
}

export function addWait(program: Command): void {
  const command = clientCommand(program, 'wait [ids...]', 'wait for jobs to end')
    .option('--group <name>', 'every job of this group, including those added meanwhile')
    .option('--any', 'stop at the first job that ends');
  addWaitFlags(command)
    .addHelpText(
      'after',
      '\nWith several jobs it is 0 if all completed, else that of the first one that did not.',
    )
    .action(run);
}
