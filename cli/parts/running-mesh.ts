import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { z } from 'zod';
import { isAlive } from '../../client/processes/process-table.ts';
import { homeOf } from '../../client/settings.ts';
import { newPass } from '../../dashboard/passes.ts';
import { errnoOf, JobwireError } from '../../protocol/errors.ts';

const ANSWER_MS = 15_000;

const recordSchema = z.object({
  pid: z.int().positive(),
  url: z.string(),
  dashboard_url: z.string().regex(/^http:\/\/127\.0\.0\.1:\d+$/),
  secret: z.string(),
  /** Its Node and its jobwire. */
  argv: z.array(z.string()).readonly().optional(),
});
/** Where the `up` of this JOBWIRE_HOME is. One that was killed leaves its record behind. */
export type MeshRecord = z.infer<typeof recordSchema>;

function recordPath(): string {
  return join(homeOf({}), 'running.json');
}

export function writeRecord(record: MeshRecord): void {
  writeFileAtomic.sync(recordPath(), `${JSON.stringify(record)}\n`, { mode: 0o600, fsync: false });
}

export function readRecord(): MeshRecord | undefined {
  try {
    return recordSchema.parse(JSON.parse(readFileSync(recordPath(), 'utf8')));
  } catch (error) {
    if (errnoOf(error) !== 'EACCES') return undefined;
    const message = `Cannot read ${recordPath()}. Run this as the user whose mesh it is.`;
    throw new JobwireError('FORBIDDEN', message);
  }
}

export function removeRecord(secret: string): void {
  if (readRecord()?.secret === secret) rmSync(recordPath(), { force: true });
}

/**
 * Gives the record if its mesh still runs, and with `stop` also tells that mesh to end. A pid or
 * a port may have gone to another program, so only an answer to the record's secret counts.
 */
export async function reachMesh({ stop }: { stop: boolean }): Promise<MeshRecord | undefined> {
  const record = readRecord();
  if (!record || !isAlive(record.pid)) return undefined;
  const signal = AbortSignal.timeout(ANSWER_MS);
  const answer = await fetch(`${record.dashboard_url}/run`, {
    method: stop ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${newPass(record.secret, 'stop')}` },
    redirect: 'error',
    signal,
  })
    .then((response) => response.json() as Promise<{ pid?: unknown } | null>)
    .catch(() => null);
  if (answer?.pid === record.pid) return record;
  if (!signal.aborted) return undefined;
  const message = `The mesh does not answer at ${record.dashboard_url}. See whether process ${record.pid} is suspended.`;
  throw new JobwireError('MESH_UNREACHABLE', message);
}
