import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { MAX_MESSAGE_BYTES } from '../../protocol/basics.ts';
import { errnoOf, orUndefined } from '../../protocol/errors.ts';

// <workdir>/.jobwire/jobs/<job>.job                     says that the job's spool is this one
// <workdir>/.jobwire/spool/<job>+<time>+<id>.json       one report

type Part = 'jobs' | 'spool';

function unlessThere(create: () => void): void {
  try {
    create();
  } catch (error) {
    if (errnoOf(error) !== 'EEXIST') throw error;
  }
}

/** A full disk lets a file be made and then refuses its text. That leaves no empty file here. */
export function writeNewFile(
  path: string,
  text: string,
  options: { mode?: number; flush?: boolean } = {},
): void {
  const file = openSync(path, 'wx', options.mode);
  try {
    writeFileSync(file, text);
    if (options.flush) fsyncSync(file);
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  } finally {
    closeSync(file);
  }
}

/**
 * For files that an agent can replace. It follows no link, waits on no FIFO, and reads only enough
 * to show that a file is longer than a message.
 */
export function readPlainFile(path: string): { bytes: Buffer; mtimeMs: number } | undefined {
  return orUndefined(() => {
    const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const stats = fstatSync(file);
      if (!stats.isFile() || stats.nlink !== 1) return undefined;
      const bytes = Buffer.alloc(Math.min(stats.size, MAX_MESSAGE_BYTES + 1));
      return { bytes: bytes.subarray(0, readSync(file, bytes)), mtimeMs: stats.mtimeMs };
    } finally {
      closeSync(file);
    }
  });
}

function isRealFolder(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
}

/** Undefined unless it exists and no link leads there: the agent can write to these folders. */
export function spoolFolder(workdir: string, part: Part): string | undefined {
  const root = join(workdir, '.jobwire');
  return isRealFolder(root) && isRealFolder(join(root, part)) ? join(root, part) : undefined;
}

export function makeFolder(workdir: string, part: Part): string {
  const root = join(workdir, '.jobwire');
  for (const folder of [root, join(root, part)]) {
    if (isRealFolder(folder)) continue;
    unlessThere(() => mkdirSync(folder));
    if (!isRealFolder(folder)) throw new Error(`${folder} is a link or a file, not a folder`);
  }
  const ignore = join(root, '.gitignore');
  if (!existsSync(ignore)) unlessThere(() => writeNewFile(ignore, '*\n'));
  return join(root, part);
}

export function openSpool(workdir: string, jobId: string): void {
  makeFolder(workdir, 'spool');
  const marker = join(makeFolder(workdir, 'jobs'), `${jobId}.job`);
  unlessThere(() => writeFileSync(marker, '', { flag: 'wx' }));
}

/** Whether this folder holds the job's spool, so that someone collects it. */
export function isCollected(workdir: string, jobId: string): boolean {
  return existsSync(join(workdir, '.jobwire', 'jobs', `${jobId}.job`));
}

/** The nearest folder, from `start` upward, that holds this job's spool. */
function findWorkdir(start: string, jobId: string): string | undefined {
  if (isCollected(start, jobId)) return start;
  return dirname(start) === start ? undefined : findWorkdir(dirname(start), jobId);
}

/** If the current folder has been removed, the shell still names it, and the workdir may lie above. */
export function findWorkdirHere(jobId: string): string | undefined {
  const start = orUndefined(process.cwd) ?? process.env.PWD;
  return start ? findWorkdir(start, jobId) : undefined;
}

let lastStamp = 0;

/** Gives the file's path. A collector sees all of the file or none of it. */
export function writeToSpool(workdir: string, jobId: string, id: string, payload: string): string {
  lastStamp = Math.max(lastStamp + 1, Date.now() * 1000);
  const path = join(makeFolder(workdir, 'spool'), `${jobId}+${lastStamp}+${id}.json`);
  writeNewFile(`${path}.part`, payload, { flush: true });
  renameSync(`${path}.part`, path);
  return path;
}

export function jobOfSpoolFile(name: string): string | undefined {
  return /^([^+]+)\+.*\.json$/.exec(name)?.[1];
}
