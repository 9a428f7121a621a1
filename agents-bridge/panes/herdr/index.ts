import type { Logger } from 'pino';
import { z } from 'zod';
import { AGENTS } from '../../agents/agent.ts';
import type { Multiplexer, Sight } from '../multiplexer.ts';
import { EndedProcesses } from './identity.ts';
import { Sidebar } from './sidebar.ts';
import { sightOf } from './sight.ts';
import { Survey, type Timing } from './survey.ts';
import { paste, press } from './typing.ts';
import { call } from './wire.ts';

const DEFAULT_TIMING: Timing = {
  lookMs: 1000,
  pollMs: 1000,
  graceMs: 15_000,
  promptWaitMs: 2000,
  callMs: 1500,
  labelTtlMs: 30_000,
};

const OPEN_MS = 10_000;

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
    async open({ name, argv }): ReturnType<Multiplexer['open']> {
      const params = {
        tab_label: name,
        root: { type: 'pane', label: name, command: argv, cwd: '/' },
      };
      const answer = await call(
        socketPath,
        { method: 'layout.apply', params, result: z.unknown() },
        OPEN_MS,
      );
      survey.changes.raise();
      if (answer.kind === 'ok') return undefined;
      return {
        why: `No pane could be opened: ${answer.why}. Use --headless, or give the bridge --start-in tmux.`,
        lasts: answer.kind === 'refused',
      };
    },
    // herdr takes a prompt only for an agent that it recognises.
    suits: (kind) => survey.version !== null && !survey.failure && AGENTS.has(kind),
    attachCommand(pane): string[] | undefined {
      const id = survey.terminalOf(pane.id)?.record.pane_id;
      return id === undefined
        ? id
        : ['env', `HERDR_SOCKET_PATH=${socketPath}`, 'herdr', 'agent', 'attach', id];
    },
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
