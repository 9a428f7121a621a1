import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { quote } from 'shlex';
import { Mesh } from '../../../client/mesh.ts';
import { RETAINED_MS } from '../../../client/requests.ts';
import { openSession, type Session } from '../../../client/session.ts';
import { homeOf, operatorTokenPath } from '../../../client/settings.ts';
import { collect } from '../../../client/team/team.ts';
import { parseJson } from '../../../protocol/basics.ts';
import type { BridgeStatus } from '../../../protocol/bridge.ts';
import { errnoOf, hasCode, JobwireError, messageOf } from '../../../protocol/errors.ts';
import type { BridgeInfo } from '../../../protocol/queries.ts';
import { dependsOnBridge, isOpen } from '../../../protocol/statuses.ts';
import { refuseUnfinishedImport } from '../../../store/import-mark.ts';
import { counted } from '../../../views/layout.ts';
import type { ClientFlags } from '../../flags/common.ts';
import { addressOf, openStore } from '../../parts/store.ts';
import { type Finding, finding, findingFrom } from './finding.ts';

const ANSWER_MS = 5000;

/** A bridge's own token may not see the jobs. */
async function whyAway({ name, host }: BridgeInfo, mesh: Mesh): Promise<Finding> {
  const jobs = await collect(mesh.list()).catch(() => []);
  const waiting = jobs.filter(
    (job) => job.bridge === name && isOpen(job.status) && dependsOnBridge(job),
  ).length;
  const problem = `The bridge ${name} on ${host} is offline${waiting > 0 ? `, with ${counted(waiting, 'open job')}` : ''}.`;
  return finding(waiting > 0 ? 'broken' : 'warning', problem, 'Run "jobwire bridge" there.');
}

/** For a token that may not ask, such as that of a bridge. */
async function retainedBridges({ connection }: Session): Promise<BridgeInfo[]> {
  const bridges = new Map<string, BridgeInfo>();
  await connection.subscribe(connection.topics.of('bridgeStatus', '+'), (topic, payload) => {
    const [status, name = ''] = [parseJson<BridgeStatus>(payload), topic.split('/').at(-2)];
    if (status) bridges.set(name, { name, host: status.host, online: status.online });
  });
  await sleep(RETAINED_MS);
  return [...bridges.values()];
}

async function askMesh(session: Session): Promise<Finding[]> {
  const { url } = session.connection.address;
  const mesh = new Mesh(session);
  const signal = AbortSignal.timeout(ANSWER_MS);
  try {
    const bridges = await mesh.bridges({ signal }).catch((error: unknown) => {
      if (!hasCode(error, 'FORBIDDEN')) throw error;
      return retainedBridges(session);
    });
    const agents = await mesh.agents({ signal }).catch(() => undefined);
    const found = finding(
      'ok',
      `${url} answers${agents ? `, and knows of ${counted(agents.length, 'agent')}` : ''}.`,
    );
    const each = await Promise.all(
      bridges.map((bridge) =>
        bridge.online
          ? finding('ok', `The bridge ${bridge.name} is online.`)
          : whyAway(bridge, mesh),
      ),
    );
    if (bridges.length > 0) return [found, ...each];
    const problem = 'No bridge is online, so nothing is typed into panes and no agent is started.';
    const fix = 'Run "jobwire bridge", or "jobwire up" without --no-bridge.';
    return [found, finding('warning', problem, fix)];
  } catch (error) {
    if (!signal.aborted) throw error;
    const fix = 'Start "jobwire registry", or see in its log whether it can reach its store.';
    return [finding('broken', `The broker at ${url} is up, but no registry answers.`, fix)];
  }
}

export async function checkMesh(flags: ClientFlags): Promise<Finding[]> {
  let session: Session;
  try {
    session = await openSession(flags);
  } catch (error) {
    // A mesh that has not been started is the state of every new machine.
    const absent = error instanceof JobwireError && errnoOf(error.cause) === 'ECONNREFUSED';
    return [findingFrom(absent ? 'warning' : 'broken', error)];
  }
  return askMesh(session).finally(() => session.connection.close());
}

export function checkHome(): Finding[] {
  const home = homeOf({});
  if (!existsSync(home)) return [finding('unused', `"jobwire up" will make ${home}.`)];
  try {
    accessSync(`${home}/.`, constants.R_OK | constants.W_OK);
  } catch {
    const fix = 'Correct its owner and mode, or set JOBWIRE_HOME to another folder.';
    return [finding('broken', `${home} is not a folder that you can write to.`, fix)];
  }
  const token = operatorTokenPath(home);
  if (((statSync(token, { throwIfNoEntry: false })?.mode ?? 0) & 0o077) === 0)
    return [finding('ok', home)];
  return [
    finding('warning', 'The operator token is open to other users.', `chmod 600 ${quote(token)}`),
  ];
}

async function damageIn(path: string): Promise<string | undefined> {
  const { SqliteFile } = await import('../../../store/sqlite-file.ts');
  const database = new SqliteFile(path);
  try {
    const [row] = database.rows<{ quick_check: string }>('PRAGMA quick_check(1)');
    return row?.quick_check === 'ok' ? undefined : row?.quick_check;
  } catch (error) {
    return messageOf(error);
  } finally {
    database.close();
  }
}

/** Opens the store as `up` would, but never becomes its writer, and makes none. */
export async function checkStore(flags: ClientFlags & { redis?: string }): Promise<Finding[]> {
  const path = join(homeOf({}), 'jobwire.db');
  const redis = flags.redis || undefined;
  if (!redis && !existsSync(path))
    return [finding('unused', 'There is no SQLite store here yet, and no --redis.')];
  const store = await openStore(addressOf({ prefix: flags.prefix, redis }));
  await refuseUnfinishedImport(store).finally(() => store.close());
  const warnings = store.warnings.map((warning) => findingFrom('warning', warning));
  const damage = redis ? undefined : await damageIn(path);
  const fix = 'Stop the mesh, and restore the file from a backup or move it away to start empty.';
  return damage
    ? [finding('broken', `${path} is damaged: ${damage}`, fix)]
    : [finding('ok', store.description), ...warnings];
}
