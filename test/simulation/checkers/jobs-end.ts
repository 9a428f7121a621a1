import type { JobState } from '../../../protocol/state.ts';
import { stateOf } from '../../../registry/rules/state.ts';
import type { Supervisor } from '../supervisor.ts';
import { world } from '../world.ts';
import type { Checker } from './checker.ts';

/** After the faults every job turns final and is shown so, every wait ends, and one bridge of each name runs. */
export function jobsEnd(
  supervisor: Supervisor,
  retained: (topic: string) => JobState | undefined,
): Checker {
  const jobs = new Map<string, { state: JobState; live: boolean }>();
  const bridges = world.features.has('second bridge') ? 2 : 1;
  return {
    deleted: (jobId) => jobs.delete(jobId),
    written({ records }) {
      for (const { kind, id, value, live } of records)
        if (kind === 'job') jobs.set(id, { state: stateOf(value), live });
    },
    awaited() {
      for (const [id, { state }] of jobs)
        if (!state.final) return `${id} is still ${state.status} (${state.reason})`;
      for (const [id, { state, live }] of jobs) {
        for (const topic of [`jobwire/jobs/${id}/state`, `jobwire/jobs/${id}/result`]) {
          const [shown, right] = [retained(topic)?.revision, live ? state.revision : undefined];
          if (shown !== right) return `${topic} holds revision ${shown}, and not ${right}`;
        }
      }
      if (supervisor.count('bridge') !== bridges)
        return `${supervisor.count('bridge')} bridges run`;
      const client = [...supervisor.running.values()].find(({ kind }) => kind === 'client');
      return supervisor.count('client') > 0 ? `${client?.name} still waits` : undefined;
    },
  };
}
