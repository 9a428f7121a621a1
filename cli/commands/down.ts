import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { isAlive } from '../../client/processes/process-table.ts';
import { homeOf } from '../../client/settings.ts';
import { JobwireError } from '../../protocol/errors.ts';
import { reachMesh, readRecord } from '../parts/running-mesh.ts';
import { print } from '../terminal/printing.ts';

const POLL_MS = 25;
const STOP_MS = 30_000;
/** A process that has ended still has its pid until its parent asks after it. */
const EXIT_MS = 2000;

async function lasts(condition: () => boolean, ms: number): Promise<boolean> {
  for (let waitedMs = 0; waitedMs < ms && condition(); waitedMs += POLL_MS) await sleep(POLL_MS);
  return condition();
}

async function run(): Promise<void> {
  const record = await reachMesh({ stop: true });
  if (!record) return print(`No mesh of ${homeOf({})} is running.`);
  const { pid, secret, url } = record;
  if (await lasts(() => isAlive(pid) && readRecord()?.secret === secret, STOP_MS)) {
    const message = `The mesh (process ${pid}) is still stopping after 30s. Its log may say why.`;
    throw new JobwireError('MAX_WAIT', message);
  }
  await lasts(() => isAlive(pid), EXIT_MS);
  print(`Stopped the mesh at ${url}.`);
}

export function addDown(program: Command): void {
  program
    .command('down')
    .description('stop the mesh of this JOBWIRE_HOME, and wait for it')
    .addHelpText(
      'after',
      '\nAgents work on, and their reports wait in the spool for the next "up".',
    )
    .action(run);
}
