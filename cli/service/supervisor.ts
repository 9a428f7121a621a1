import type { Launch } from './launch.ts';

export type Argv = readonly [string, ...string[]];

/** What differs between systemd and launchd. */
export interface Supervisor {
  readonly path: string;
  /** The command that shows the mesh's log. */
  readonly logs: string;
  readonly advice: string | null;
  /** A word of the command as the file spells it. */
  spell(word: string): string;
  render(launch: Launch): string;
  /** Succeeds, and prints `runningSign`, only while the mesh runs. */
  readonly probe: Argv;
  readonly runningSign: RegExp;
  /** It may fail where the service is not loaded. */
  readonly stop: Argv;
  readonly start: readonly Argv[];
}

/** In the first lines of each file, so that one that a person wrote is never replaced. */
export const MARK = 'Written by "jobwire service install", which replaces it.';
