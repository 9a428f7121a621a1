import { existsSync, readFileSync } from 'node:fs';
import type { Launch } from './launch.ts';

export type Argv = readonly [string, ...string[]];

/** What differs between systemd and launchd. */
export interface Supervisor {
  readonly path: string;
  /** The command that shows the mesh's log. */
  readonly logs: string;
  readonly advice: string | null;
  render(launch: Launch): string;
  /** The command in a text that `render` made. */
  argvIn(text: string): string[];
  /** Succeeds, and prints `runningSign`, only while the mesh runs. */
  readonly probe: Argv;
  readonly runningSign: RegExp;
  /** It may fail where the service is not loaded. */
  readonly stop: Argv;
  readonly start: readonly Argv[];
}

/** In the first lines of each file, so that one that a person wrote is never replaced. */
export const MARK = 'Written by "jobwire service install", which replaces it.';

/** Undefined unless the file is there, and is ours. */
export function installedArgv({ path, argvIn }: Supervisor): string[] | undefined {
  const text = existsSync(path) ? readFileSync(path, 'utf8') : '';
  return text.includes(MARK) ? argvIn(text) : undefined;
}
