import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { homeOf, operatorTokenPath, readNamedFile } from '../../client/settings.ts';
import { DashboardServer } from '../../dashboard/server.ts';
import { messageOf, orUndefined } from '../../protocol/errors.ts';
import type { BrokerFlags } from '../flags/broker.ts';
import { SELF } from '../self.ts';
import type { Lifetime } from './lifetime.ts';
import { writeRecord } from './running-mesh.ts';
import { makeHome } from './store.ts';

const DEFAULT_PORT = 7883;

export interface DashboardFlags extends BrokerFlags {
  readonly httpPort?: number;
}

/** How the parts of `up` that are clients reach its mesh. */
export function ownLogin(
  { prefix }: BrokerFlags,
  url: string,
): { url: string; prefix?: string; token: string } {
  const path = process.env.JOBWIRE_TOKEN_FILE || operatorTokenPath(homeOf({}));
  return { url, prefix, token: readNamedFile('JOBWIRE_TOKEN_FILE', path) };
}

/** Serves the dashboard of the mesh at `url`, records the run, and gives the dashboard's address. */
export async function startDashboard(
  flags: DashboardFlags,
  { url, secret }: { url: string; secret: string },
  life: Lifetime,
): Promise<string> {
  const home = homeOf({});
  const server = new DashboardServer({
    mesh: ownLogin(flags, url),
    secret: secret,
    requireAuth: flags.requireAuth ?? false,
    // Every bundle lies beside this folder.
    pageUrl: new URL('page/', import.meta.url),
    onStop: () => life.end(),
    onError: (cause) => life.log.error({ cause }, 'the dashboard could not answer'),
  });
  life.onClose(() => server.close());
  // A browser keeps its sign-in for one port, so the same one is tried first.
  const portPath = join(home, 'dashboard-port');
  const given = flags.httpPort;
  const kept = Number(orUndefined(() => readFileSync(portPath, 'utf8')));
  const port = await server.listen(
    given === undefined ? [kept > 0 ? kept : DEFAULT_PORT, 0] : [given],
  );
  try {
    makeHome();
    if (given === undefined) writeFileSync(portPath, `${port}\n`);
    writeRecord({ pid: process.pid, url, dashboard_url: server.url, secret, argv: SELF });
  } catch (error) {
    life.log.warn({ cause: messageOf(error) }, '"open" and "down" will not find this mesh');
  }
  return server.url;
}
