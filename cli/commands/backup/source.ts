import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { badUsage, errnoOf, messageOf } from '../../../protocol/errors.ts';
import type { Source } from '../../../store/backup/import.ts';

const CHUNK_BYTES = 256 * 1024;

function failing(what: string, nextStep: string): (error: unknown) => never {
  return (error) => {
    const why = errnoOf(error) ?? messageOf(error);
    throw badUsage(`Cannot ${what} (${why}). ${nextStep}`);
  };
}

async function* chunksOf(file: FileHandle, name: string): AsyncGenerator<Buffer> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await file
      .read({ buffer: Buffer.allocUnsafe(CHUNK_BYTES), position })
      .catch(failing(`read ${name}`, 'Check the file.'));
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

/** Keeps a pipe's bytes in a file without a name, which goes however the process ends. */
async function spooled(name: string, pipe: AsyncIterable<Buffer>): Promise<Source> {
  const fail = failing(`keep ${name} in ${tmpdir()}`, 'Set TMPDIR to a folder with room for it.');
  const path = join(tmpdir(), `jobwire-import-${randomUUID()}`);
  const spool = await open(path, 'wx+', 0o600).catch(fail);
  await unlink(path);
  return {
    name,
    async *first(): AsyncGenerator<Buffer> {
      for await (const chunk of pipe) {
        await spool.appendFile(chunk).catch(fail);
        yield chunk;
      }
    },
    again: () => chunksOf(spool, name),
    close: () => spool.close(),
  };
}

export async function openSource(path: string): Promise<Source> {
  if (path === '-') {
    if (!process.stdin.isTTY) return spooled('Standard input', process.stdin);
    const message = 'Name a file, as in "jobwire import mesh.jsonl", or pipe an export in.';
    throw badUsage(message);
  }
  const file = await open(path).catch(failing(`read ${path}`, 'Check the path.'));
  const stats = await file.stat();
  if (!stats.isFile() && !stats.isDirectory()) return spooled(path, file.createReadStream());
  const read = (): AsyncIterable<Buffer> => chunksOf(file, path);
  return { name: path, first: read, again: read, close: () => file.close() };
}
