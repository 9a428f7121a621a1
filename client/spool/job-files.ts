import { readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { newToken } from '../../protocol/credentials.ts';
import { orUndefined } from '../../protocol/errors.ts';
import { newId } from '../ids.ts';
import { makeFolder, readPlainFile, spoolFolder, writeNewFile } from './spool.ts';

// What the mesh leaves for a job's agent, in <workdir>/.jobwire/jobs/.

export interface IssuedToken {
  readonly id: string;
  readonly digest: string;
}

/** Renamed into place, which replaces a link that the agent may have put there and does not follow it. */
export function writeJobFile(workdir: string, name: string, text: string): string {
  const folder = makeFolder(workdir, 'jobs');
  const part = join(folder, `.${newId()}.part`);
  writeNewFile(part, text, { mode: 0o600 });
  renameSync(part, join(folder, name));
  return join(folder, name);
}

export function readJobFile(workdir: string, name: string): string | undefined {
  const folder = orUndefined(() => spoolFolder(workdir, 'jobs'));
  return folder && readPlainFile(join(folder, name))?.bytes.toString();
}

/** "+" is in no job id, so a job's files can be told from those of a job with a longer id. */
export function jobFileName(jobId: string, what: string): string {
  return `${jobId}+${what}`;
}

export function tokenFileName(jobId: string, attempt: number): string {
  return jobFileName(jobId, `${attempt}.token`);
}

/** Makes a job's credential. Only its digest leaves this machine. */
export function issueToken(workdir: string, jobId: string, attempt: number): IssuedToken {
  const { token, id, digest } = newToken();
  writeJobFile(workdir, tokenFileName(jobId, attempt), token);
  return { id, digest };
}

/** After this nobody collects for the job, so `emit` must not find the spool by itself. */
export function removeJobFiles(workdir: string, jobId: string): void {
  const folder = spoolFolder(workdir, 'jobs');
  if (!folder) return;
  const ours = (name: string): boolean =>
    name === `${jobId}.job` || name.startsWith(jobFileName(jobId, ''));
  for (const name of readdirSync(folder).filter(ours)) rmSync(join(folder, name), { force: true });
}
