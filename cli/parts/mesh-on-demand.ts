import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, openSync, readFileSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { givenLogin } from '../../client/logins.ts';
import {
  type Address,
  addressOf,
  homeOf,
  isLocal,
  type MeshOptions,
  operatorTokenPath,
} from '../../client/settings.ts';
import { errnoOf, JobwireError } from '../../protocol/errors.ts';
import { SELF } from '../self.ts';
import { tell } from '../terminal/printing.ts';
import { makeHome } from './store.ts';

/** A mesh that was started by the line before gets this long to listen. */
const PATIENCE_MS = 1500;
const START_MS = 30_000;
const POLL_MS = 100;

async function isRefused({ host, port }: Address): Promise<boolean> {
  const socket = connect({ host, port });
  return once(socket, 'connect', { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then(
      () => false,
      (error: unknown) => errnoOf(error) === 'ECONNREFUSED',
    )
    .finally(() => socket.destroy());
}

async function staysRefused(address: Address, limitMs: number): Promise<boolean> {
  for (let waitedMs = 0; await isRefused(address); waitedMs += POLL_MS) {
    if (waitedMs >= limitMs) return true;
    await sleep(POLL_MS);
  }
  return false;
}

/** A mesh on Redis, or one under a service, is only away. Another in its place would hide its jobs, or lack its flags. */
async function isOursToStart(options: MeshOptions, address: Address): Promise<boolean> {
  if (!isLocal(address) || address.secure || address.webSocket || givenLogin(options, address))
    return false;
  const home = homeOf(options);
  const ranElsewhere =
    existsSync(operatorTokenPath(home)) &&
    !existsSync(join(home, 'jobwire.db')) &&
    !process.env.JOBWIRE_REDIS;
  const [{ launchd }, { systemd }] = await Promise.all([
    import('../commands/service/launchd.ts'),
    import('../commands/service/systemd.ts'),
  ]);
  return !ranElsewhere && !existsSync(launchd().path) && !existsSync(systemd().path);
}

/** For a command that starts agents: starts `jobwire up` in the background if no mesh is on this host. */
export async function ensureMesh(options: MeshOptions): Promise<void> {
  const address = addressOf(options);
  if (
    !isLocal(address) ||
    !(await isRefused(address)) ||
    !(await isOursToStart(options, address)) ||
    !(await staysRefused(address, PATIENCE_MS))
  )
    return;
  makeHome();
  const path = join(homeOf(options), 'mesh.log');
  const log = openSync(path, 'a', 0o600);
  const { size } = statSync(path);
  const [node, bin] = SELF;
  const flags = [
    `--port=${address.port}`,
    ...(options.prefix ? [`--prefix=${options.prefix}`] : []),
  ];
  const mesh = spawn(node, [bin, 'up', ...flags], {
    cwd: '/',
    detached: true,
    stdio: ['ignore', log, log],
  });
  mesh.unref();
  const said = (): string => readFileSync(path).subarray(size).toString();
  for (let waitedMs = 0; waitedMs < START_MS && mesh.exitCode === null; waitedMs += POLL_MS) {
    if (said().includes('jobwire ready'))
      return tell(
        `Started a mesh in the background. "jobwire down" stops it, and its log is ${path}.`,
      );
    await sleep(POLL_MS);
  }
  // Another command may have started one at the same moment.
  if (await staysRefused(address, PATIENCE_MS))
    throw new JobwireError(
      'MESH_UNREACHABLE',
      `No mesh runs, and none could be started. ${said().trim().split('\n').at(-1)?.replace('jobwire: ', '')}`,
    );
}
