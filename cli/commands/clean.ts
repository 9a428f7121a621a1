import type { Command } from 'commander';
import type { Mesh } from '../../client/mesh.ts';
import { withMesh } from '../../client/one-off.ts';
import { collect } from '../../client/team/team.ts';
import { EXIT_STATUS } from '../../protocol/errors.ts';
import type { JobState } from '../../protocol/state.ts';
import { oneLine } from '../../views/safe-text.ts';
import { type ClientFlags, clientCommand } from '../flags/common.ts';
import { printResult, tell } from '../terminal/printing.ts';

const PATIENCE_MS = 5000;

interface Flags extends ClientFlags {
  readonly group?: string;
  readonly force?: boolean;
}

function lineOf({ job_id, work, landed }: JobState): string {
  if (!work?.base) return `${job_id} has no worktree.`;
  if (work.worktree)
    return `${job_id} keeps ${work.worktree}. ${work.kept ?? ''} Look there, or use --force.`;
  return `${job_id} is cleaned. Its work is on the branch ${landed?.commit ? landed.branch : work.branch}.`;
}

async function cleanAll(mesh: Mesh, named: readonly string[], flags: Flags): Promise<void> {
  const all = named.length > 0 ? [] : await collect(mesh.list(flags));
  const ids = [
    ...named,
    ...all.filter(({ final, work }) => final && work?.worktree).map(({ job_id }) => job_id),
  ];
  if (ids.length === 0) tell('No final job has a worktree.');
  const timer = setTimeout(
    () => tell('Waiting for the bridge. It goes on with this if you stop waiting.'),
    PATIENCE_MS,
  );
  try {
    for (const id of ids) {
      const state = await mesh.clean(id, flags);
      printResult(state, flags.json, oneLine(lineOf(state), 2000));
      if (state.work?.worktree) process.exitCode = EXIT_STATUS.CONFLICT;
    }
  } finally {
    clearTimeout(timer);
  }
}

export function addClean(program: Command): void {
  clientCommand(
    program,
    'clean [ids...]',
    'remove the worktrees of final jobs; their work stays on their branches',
  )
    .option('--group <name>', 'only those of this group (default: all)')
    .option('--force', 'also where that loses ignored files, or a half-done merge')
    .action((ids: string[], flags: Flags) => withMesh(flags, (mesh) => cleanAll(mesh, ids, flags)));
}
