import type { JobState } from '../../../protocol/state.ts';
import type { Checker, Fail } from './checker.ts';

function nameOf({ revision, job_id }: JobState): string {
  return `revision ${revision} of ${job_id}`;
}

/** Revisions only rise, and each one that anybody sees means one state, which is stored. */
export function revisionsRise(fail: Fail): Checker {
  const contents = new Map<string, string>();
  const highest = new Map<unknown, number>();
  const rise = (series: unknown, revision: number, strictly: boolean, where: string): void => {
    const before = highest.get(series) ?? 0;
    if (revision < before + Number(strictly)) fail(`${revision} follows ${before} ${where}`);
    highest.set(series, revision);
  };
  const match = (state: JobState, where: string, stores = false): void => {
    const name = nameOf(state);
    const content = `${state.attempt} ${state.status} ${state.reason} ${state.final} ${state.updated_at}`;
    if (stores && !contents.has(name)) contents.set(name, content);
    if (contents.get(name) === content) return;
    fail(
      `${name} is "${content}" ${where}, and was stored as "${contents.get(name) ?? 'nothing'}"`,
    );
  };
  return {
    committed({ history, states }) {
      for (const { seq, job_id, revision } of history) {
        rise('seq', seq, true, 'in the history of the mesh');
        rise(`history ${job_id}`, revision, true, `in the history of ${job_id}`);
      }
      for (const state of states) {
        rise(`record ${state.job_id}`, state.revision, false, `in the record of ${state.job_id}`);
        match(state, 'in its record', true);
      }
    },
    published(state) {
      rise(`topic ${state.job_id}`, state.revision, false, `on the topics of ${state.job_id}`);
      match(state, 'for subscribers');
    },
    answered(key, state) {
      // An answer may show a step that a later one of the same commit went past.
      const passed = state.revision < highest.get(`record ${state.job_id}`);
      if (!passed || contents.has(nameOf(state))) match(state, `in the answer to "${key}"`);
    },
    waitHeard(waiter, state) {
      rise(waiter, state.revision, true, `for ${waiter.name}`);
      match(state, `for ${waiter.name}`);
    },
  };
}
