import type { JournalEntry } from '../../protocol/journal.ts';
import type { Checker } from './checkers/checker.ts';

function words(...parts: unknown[]): string {
  return parts.filter(Boolean).join(' ');
}

function standing({ job_id, revision, attempt, status, reason = null, final }): string {
  return words(job_id, `r${revision}`, `attempt ${attempt}`, status, reason, final && 'final');
}

function describe(entry: JournalEntry): string[] {
  switch (entry.type) {
    case 'report': {
      const { event, id, spool_age_ms: ageMs } = entry.report;
      return [words(entry.jobId, event, id, ageMs !== undefined && `spooled ${ageMs} ms ago`)];
    }
    case 'command':
      return [`command ${entry.command.name}, key "${entry.command.key}"`];
    case 'bridge': {
      const { run, online, connection_id } = entry.status;
      return [`run ${run} is ${online ? 'online' : 'offline'} on connection ${connection_id}`];
    }
    case 'observations':
      return entry.items.map((seen) =>
        words(
          `${seen.job_id} order ${seen.revision}: run ${entry.run} saw ${seen.kind}`,
          ...[
            seen.condition,
            seen.life,
            seen.outcome,
            seen.by,
            seen.how,
            seen.news?.is,
            seen.typeable && 'typeable',
          ],
        ),
      );
    default:
      return [];
  }
}

/** Puts what the checkers see into words, for a replay. */
export function narrate(say: (text: string) => void): Checker {
  return {
    journalled(entries) {
      for (const text of entries.flatMap(describe)) say(`journal: ${text}`);
    },
    written({ history }, writer) {
      for (const entry of history) {
        const cause = words(
          entry.kind,
          entry.report?.event,
          entry.outcome,
          entry.note ?? entry.evidence?.detail,
        );
        say(`${writer.name} commits ${standing(entry)}: ${cause}`);
      }
    },
    published: (state) => say(`publishes ${standing(state)}`),
    ordered: ({ job_id, revision, task, typing, probe, launch, chore }) =>
      say(
        words(
          `publishes ${job_id} order ${revision}: ${task}`,
          typing && `claim ${typing.id} (${typing.kind}) for run ${typing.run}`,
          probe && 'probe',
          launch && `launch ${launch.number}${launch.wanted ? '' : ' to stop'}`,
          chore && `chore ${chore.number} ${chore.kind}${chore.granted ? ' granted' : ''}`,
        ),
      ),
    typed: ({ jobId, attempt }) => say(`TYPES attempt ${attempt} of ${jobId}`),
    agentBegan: ({ name, pid }) => say(`STARTS agent ${pid} for ${name}`),
    agentEnded: ({ name, pid }) => say(`agent ${pid} for ${name} is gone`),
    passed: (subject) => say(`the check of ${subject} passes`),
    landed: ({ jobId, commit }) => say(`LANDS ${jobId} as ${commit}`),
    deleted: (jobId) => say(`DELETES ${jobId}`),
    printed: ({ jobId }) => say(`prints for ${jobId}`),
    spooled: ({ event, id }) => say(`spools ${event} ${id}`),
    answered: (key, state) => say(`"${key}" gives ${standing(state)}`),
    granted: (all) => say(`holds ${all.map(({ scope }) => scope.path)}`),
    waitBegan: ({ jobId }) => say(`waits for ${jobId}`),
    waitEnded: (_waiter, state) => say(`has waited for ${standing(state)}`),
  };
}
