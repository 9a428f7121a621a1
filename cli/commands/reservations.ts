import type { Command } from 'commander';
import { withMesh } from '../../client/one-off.ts';
import { scopesOf, stagedScopes } from '../../client/team/scopes.ts';
import type { PathOptions } from '../../client/team/team.ts';
import { badUsage, JobwireError } from '../../protocol/errors.ts';
import { overlapOf, pathOf } from '../../protocol/scopes.ts';
import type { Reservation } from '../../protocol/team.ts';
import { agentFlag, type ClientFlags, clientCommand, KEY_FLAG } from '../flags/common.ts';
import { duration } from '../flags/durations.ts';
import { printRows } from '../terminal/printing.ts';

type Flags = ClientFlags & PathOptions & { ttl?: number; takeoverStale?: boolean };
type CheckFlags = ClientFlags & { as?: string; job?: string; staged?: boolean };

function show(reservations: readonly Reservation[], json: boolean | undefined): void {
  printRows(reservations, json, 'No reservations.', {
    PATH: ({ scope }) => pathOf(scope),
    OWNER: ({ owner, job_id }) => owner ?? `job ${job_id}`,
    EXPIRES: ({ expires_at }) => expires_at,
    REPOSITORY: ({ scope }) => scope.repo,
  });
}

async function check(paths: string[], _own: CheckFlags, command: Command): Promise<void> {
  const flags = command.optsWithGlobals<CheckFlags>();
  if (paths.length === 0 && !flags.staged) throw badUsage('Name paths, or give --staged.');
  const scopes = [
    ...scopesOf(paths, process.cwd()),
    ...(flags.staged ? stagedScopes(process.cwd()) : []),
  ];
  const job = flags.job ?? process.env.JOBWIRE_JOB;
  const others = await withMesh(flags, async (mesh) => {
    // A leg works under the reservations of its loop.
    const loop = job && (await mesh.status(job).catch(() => undefined))?.parent;
    const isOwn = ({ owner, job_id }: Reservation): boolean =>
      owner === null ? job_id === job || job_id === loop : owner === flags.as;
    return (await mesh.reservations.list()).filter((one) => !isOwn(one));
  });
  const clashes = others.flatMap((one) => {
    const touched = scopes.find((scope) => overlapOf(scope, one.scope));
    return touched
      ? `${pathOf(touched)} (${one.owner ?? `job ${one.job_id}`} has ${pathOf(one.scope)})`
      : [];
  });
  if (clashes.length === 0) return;
  const message = `Reserved by others: ${clashes.join(', ')}. Leave those out. If they are yours, set JOBWIRE_AGENT or JOBWIRE_JOB.`;
  throw new JobwireError('RESERVATION_CONFLICT', message);
}

export function addReservations(program: Command): void {
  clientCommand(program, 'reserve <paths...>', 'reserve files, folders or globs: all or none')
    .addOption(agentFlag().makeOptionMandatory())
    .option('--ttl <duration>', 'how long; reserving again renews it (default: 2h)', duration)
    .option('--takeover-stale', 'displace an owner that is stale or evicted')
    .option(...KEY_FLAG)
    .action(async (paths: string[], flags: Flags) => {
      const options = { ...flags, ttlMs: flags.ttl };
      show(await withMesh(flags, (mesh) => mesh.reservations.reserve(paths, options)), flags.json);
    });
  clientCommand(program, 'release [paths...]', 'release these paths, or else all of yours')
    .addOption(agentFlag().makeOptionMandatory())
    .option(...KEY_FLAG)
    .action(async (paths: string[], flags: Flags) => {
      show(await withMesh(flags, (mesh) => mesh.reservations.release(paths, flags)), flags.json);
    });
  const list = clientCommand(program, 'reservations', 'list the reservations in force').action(
    async (flags: ClientFlags) => {
      show(await withMesh(flags, (mesh) => mesh.reservations.list()), flags.json);
    },
  );
  clientCommand(list, 'check [paths...]', 'exit 8 if someone else has reserved any of these')
    .option('--staged', 'the files of the next commit, as a pre-commit hook')
    .addOption(agentFlag())
    .option('--job <id>', 'the job whose reservations are yours (default: JOBWIRE_JOB)')
    .action(check);
}
