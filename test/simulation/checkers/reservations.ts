import type { Reservation } from '../../../protocol/team.ts';
import type { Checker, Fail } from './checker.ts';

/** The paths that the workload reserves, and the files of the project that each one covers. */
export const FILES_OF: Record<string, readonly string[]> = {
  src: ['src/a.ts', 'src/b.ts', 'src/c.md'],
  'src/*.ts': ['src/a.ts', 'src/b.ts'],
  'src/a.ts': ['src/a.ts'],
  'src/b.ts': ['src/b.ts'],
  'src/c.md': ['src/c.md'],
  docs: ['docs/d.md'],
};

/** No file has two holders, and whoever is told that it holds paths, or acts on it, does. */
export function reservationsApart(fail: Fail): Checker {
  const held = new Map<string, Reservation>();
  const everHeld = new Map<string, string | null>();
  const reservingJobs = new Set<string>();
  return {
    committed({ records, deletions, states }) {
      for (const { kind, id } of deletions) if (kind === 'reservation') held.delete(id);
      for (const { kind, id, value } of records) {
        if (kind === 'job' && value.options.reserve.length > 0) reservingJobs.add(id);
        if (kind === 'reservation') held.set(id, value);
        // A grant is stored with its key, even if the same commit renews or releases it.
        const granted = kind === 'key' && Array.isArray(value.result) ? value.result : [];
        for (const { reservation_id, owner } of granted) everHeld.set(reservation_id, owner);
      }
      const holders = new Map<string, string>();
      for (const { scope, owner, job_id } of held.values()) {
        const holder = owner ?? job_id;
        for (const file of FILES_OF[scope.path]) {
          if ((holders.get(file) ?? holder) !== holder)
            fail(`${holders.get(file)} and ${holder} both hold ${file}`);
          holders.set(file, holder);
        }
      }
      for (const { job_id, status } of states) {
        if (status !== 'running' || !reservingJobs.has(job_id)) continue;
        if (![...holders.values()].includes(job_id)) fail(`${job_id} runs without its paths`);
      }
    },
    granted(reservations) {
      for (const { reservation_id, owner } of reservations) {
        if (everHeld.get(reservation_id) !== owner)
          fail(`${owner} was granted ${reservation_id}, which was not stored for it`);
      }
    },
  };
}
