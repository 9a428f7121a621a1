import { fileURLToPath } from 'node:url';

/** How to start this very jobwire, whatever the PATH. Every bundle lies beside the bin file. */
export const SELF: readonly [string, string] = [
  process.execPath,
  fileURLToPath(new URL('jobwire.cjs', import.meta.url)),
];

export const WATCHDOG: readonly string[] = [
  process.execPath,
  fileURLToPath(new URL('watchdog.cjs', import.meta.url)),
];
