import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** Homebrew and snap delete a version's folder after an upgrade, and keep a link to the present one. */
export function lastingPath(path: string): string {
  return path
    .replace(/\/Cellar\/([^/]+)\/[^/]+\//, '/opt/$1/')
    .replace(/^((?:\/var\/lib\/snapd)?\/snap\/[^/]+)\/x?\d+\//, '$1/current/');
}

function commandFor(bundle: string): readonly [string, string] {
  const linked = lastingPath(process.execPath);
  const node = existsSync(linked) ? linked : process.execPath;
  return [node, fileURLToPath(new URL(bundle, import.meta.url))];
}

/** How to start this very jobwire, whatever the PATH. Every bundle lies beside the bin file. */
export const SELF: readonly [string, string] = commandFor('jobwire.cjs');

export const WATCHDOG: readonly string[] = commandFor('watchdog.cjs');
