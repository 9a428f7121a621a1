import type { Mesh } from '../../../client/mesh.ts';
import { hasCode } from '../../../protocol/errors.ts';
import type { JobState } from '../../../protocol/state.ts';
import type { Fleet } from '../../../views/fleet.ts';

/** Only as much of the fleet as one job's explanation needs. */
export async function fleetAround(mesh: Mesh, state: JobState): Promise<Fleet> {
  const jobs = new Map<string, JobState>();
  const load = async (id: string): Promise<void> => {
    try {
      jobs.set(id, await mesh.status(id));
    } catch (error) {
      if (!hasCode(error, 'UNKNOWN_JOB')) throw error;
    }
  };
  await Promise.all([...state.after, state.leg ?? []].flat().map(load));
  return { jobs, agents: await mesh.agents(), nowMs: Date.now() };
}

export async function wholeFleet(mesh: Mesh): Promise<Fleet> {
  const jobs = new Map<string, JobState>();
  for await (const state of mesh.list()) jobs.set(state.job_id, state);
  return { jobs, agents: await mesh.agents(), nowMs: Date.now() };
}
