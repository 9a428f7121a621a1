import { lstatSync, readFileSync } from 'node:fs';
import { copyFile, rm, stat, utimes } from 'node:fs/promises';
import writeFileAtomic from 'write-file-atomic';
import { parseJson } from '../protocol/basics.ts';
import { errnoOf, orUndefined } from '../protocol/errors.ts';

export function readText(path: string): string | undefined {
  return orUndefined(() => readFileSync(path, 'utf8'));
}

/** Unlike `existsSync`, it counts a link that leads nowhere. */
export function isThere(path: string): boolean {
  return orUndefined(() => lstatSync(path)) !== undefined;
}

/** What a later start of the bridge must know. */
export class Note<Value> {
  constructor(readonly path: string) {}

  read(): Value | undefined {
    return parseJson(readText(this.path) ?? '');
  }

  write(value: Value): Promise<void> {
    return writeFileAtomic(this.path, JSON.stringify(value), { mode: 0o600 });
  }

  remove(): Promise<void> {
    return rm(this.path, { force: true });
  }
}

/** Git trusts what an index says of files that are older than the index itself, so the copy keeps its time. */
export async function copyIndex(from: string, to: string): Promise<void> {
  await Promise.all([to, `${to}.lock`].map((path) => rm(path, { force: true })));
  try {
    const { atime, mtime } = await stat(from);
    await copyFile(from, to);
    await utimes(to, atime, mtime);
  } catch (error) {
    if (errnoOf(error) !== 'ENOENT') throw error;
  }
}
