import { spawn } from 'node:child_process';
import type { Command } from 'commander';
import { afterMs, withCleanUp } from '../../client/promises.ts';
import { homeOf } from '../../client/settings.ts';
import { newPass } from '../../dashboard/passes.ts';
import { JobwireError } from '../../protocol/errors.ts';
import { reachMesh } from '../parts/running-mesh.ts';
import { print, tell } from '../terminal/printing.ts';

/** A browser that was not running yet does not return, so an opener that lasts has worked. */
const OPENER_MS = 1500;

function opener(): string | undefined {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY, SSH_CONNECTION } = process.env;
  if (BROWSER) return BROWSER;
  if (process.platform === 'darwin') return SSH_CONNECTION ? undefined : 'open';
  return DISPLAY || WAYLAND_DISPLAY ? 'xdg-open' : undefined;
}

function launch(program: string, link: string): Promise<boolean> {
  const child = spawn(program, [link], { stdio: 'ignore', detached: true });
  child.unref();
  return withCleanUp((resolve, _reject, later) => {
    later(afterMs(OPENER_MS, () => resolve(true)));
    child.on('error', () => resolve(false)).on('exit', (status) => resolve(status === 0));
  });
}

async function run(jobId: string | undefined, flags: { print?: boolean }): Promise<void> {
  const record = await reachMesh({ stop: false });
  if (!record) {
    const message = `No mesh of ${homeOf({})} is running. Start one with "jobwire up".`;
    throw new JobwireError('MESH_UNREACHABLE', message);
  }
  // A browser sends no fragment to any server.
  const place = new URLSearchParams({ link: newPass(record.secret, 'link') });
  if (jobId) place.set('job', jobId);
  const link = `${record.dashboard_url}/#${place}`;
  const program = flags.print ? undefined : opener();
  if (program && (await launch(program, link))) return print(`Opened ${record.dashboard_url}`);
  print(link);
  tell('Open this link in a browser. It signs in once, within two minutes.');
}

export function addOpen(program: Command): void {
  program
    .command('open [id]')
    .description("sign in to the dashboard, and show it or a job's page")
    .option('--print', 'print the link, and start no browser')
    .action(run);
}
