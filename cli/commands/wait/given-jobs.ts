import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { addressOf, homeOf, type MeshOptions, topicsOf } from '../../../client/settings.ts';
import { errnoOf } from '../../../protocol/errors.ts';
import type { JobState } from '../../../protocol/state.ts';

/** For `wait --group --any`: true only for the first call, on this host, that sees this attempt ended. */
export function takeOnce(
  mesh: MeshOptions,
  { job_id, attempt, created_at, group, status }: JobState,
): boolean {
  const place = JSON.stringify([addressOf(mesh).url, topicsOf(mesh).prefix, group]);
  const folder = join(
    homeOf(mesh),
    'given',
    createHash('sha256').update(place).digest('hex').slice(0, 16),
  );
  // A job that was given as blocked has yet to be given as ended.
  const name = [job_id, Date.parse(created_at), attempt, status === 'blocked'].join('+');
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  try {
    writeFileSync(join(folder, name), '', { flag: 'wx' });
    return true;
  } catch (error) {
    if (errnoOf(error) === 'EEXIST') return false;
    throw error;
  }
}
