import type { Logger } from 'pino';
import type { Multiplexer, Sight } from '../multiplexer.ts';
import { EndedProcesses } from './identity.ts';
import { Sidebar } from './sidebar.ts';
import { sightOf } from './sight.ts';
import { Survey, type Timing } from './survey.ts';
import { paste, press } from './typing.ts';

const DEFAULT_TIMING: Timing = {
  lookMs: 1000,
  pollMs: 1000,
  graceMs: 15_000,
  promptWaitMs: 2000,
  callMs: 1500,
  labelTtlMs: 30_000,
};

export interface HerdrOptions {
  readonly socketPath: string;
  readonly log: Logger;
  readonly timing?: Partial<Timing>;
}

/** Connects to nothing until the first look, and has no timer of its own. */
export function createHerdr({ socketPath, log, timing }: HerdrOptions): Multiplexer {
  const survey = new Survey(socketPath, { ...DEFAULT_TIMING, ...timing }, log);
  const ended = new EndedProcesses();
  const sidebar = new Sidebar(survey);
  let lastLook: Promise<unknown> = Promise.resolve();

  async function look(freshIds: ReadonlySet<string>): Promise<Sight> {
    const listed = await survey.refresh(freshIds);
    // Taken before the next wait, in which a probe could pass old screens off as read.
    const sight = sightOf(survey, ended, listed);
    const missing = [...freshIds].filter((id) => survey.failure || !survey.terminalOf(id));
    await ended.update(missing, survey.timing.pollMs);
    return sight;
  }

  return {
    scheme: 'herdr',
    look(freshIds): Promise<Sight> {
      // Looks take turns, or a slow answer could overwrite a newer one.
      const sight = lastLook.then(() => look(freshIds));
      lastLook = sight;
      return sight;
    },
    paste: (pane, text, withoutEnter) => paste(survey, pane, text, withoutEnter),
    press: (pane, key) => press(survey, pane, key),
    label(pane, label): void {
      const terminal = survey.terminalOf(pane.id);
      if (terminal) sidebar.show(terminal, label);
    },
    async close(): Promise<void> {
      survey.close();
      await sidebar.clear();
    },
  };
}
