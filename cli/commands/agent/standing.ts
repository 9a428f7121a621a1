import { setTimeout as sleep } from 'node:timers/promises';
import type { Mesh } from '../../../client/mesh.ts';
import { JobwireError } from '../../../protocol/errors.ts';
import type { AgentInfo } from '../../../protocol/team.ts';
import type { ClientFlags } from '../../flags/common.ts';
import { readProject } from '../../flags/project.ts';
import { tell, tellScreen } from '../../terminal/printing.ts';

const POLL_MS = 250;
const PATIENCE_MS = 120_000;

export interface StartFlags extends ClientFlags {
  readonly agent: string;
  readonly count?: number;
  readonly role?: string;
  readonly workdir?: string;
  readonly bridge?: string;
}

function isUp({ status, pane }: AgentInfo): boolean {
  return pane !== null && (status === 'idle' || status === 'working');
}

/** Waits until they are up. If one cannot start, those that this command added are stopped again. */
export async function startStanding(
  mesh: Mesh,
  name: string,
  flags: StartFlags,
): Promise<AgentInfo[]> {
  const agent = (await readProject(flags.workdir)).agent(flags.agent);
  const before = await mesh.agents();
  const { names } = await mesh.members.start(name, { ...flags, agent });
  for (let waitedMs = 0; ; waitedMs += POLL_MS) {
    const own = (await mesh.agents()).filter((one) => names.includes(one.name ?? ''));
    const problem = own.find((one) => one.problem)?.problem;
    if (problem) {
      for (const added of names.filter((one) => !before.some((known) => known.name === one)))
        await mesh.members.stop(added);
      if (!flags.json) tellScreen(problem.screen);
      throw new JobwireError('CANNOT_RUN', problem.why);
    }
    if (own.every(isUp)) return own;
    if (waitedMs >= PATIENCE_MS) {
      tell('They are not all up yet. The bridge goes on trying: see "jobwire agent list".');
      return own;
    }
    await sleep(POLL_MS);
  }
}
