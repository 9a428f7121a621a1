import { randomUUID } from 'node:crypto';
import { existsSync, fchmodSync, fstatSync, realpathSync, statSync } from 'node:fs';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { onAbort } from '../../../client/promises.ts';
import { badUsage, errnoOf, JobwireError, orUndefined } from '../../../protocol/errors.ts';
import type { Destination } from '../../../store/backup/export.ts';

const TIDY_MS = 2000;

function cannotWrite(error: unknown, name: string): unknown {
  if (error instanceof JobwireError) return error;
  const why = errnoOf(error);
  return badUsage(
    `Cannot write ${name} (${why}). Check that its folder exists, is yours and has room.`,
  );
}

function stdoutFailure(error: Error): JobwireError {
  return badUsage(
    `Cannot write to standard output (${errnoOf(error)}), so the export is incomplete. Check where it leads.`,
  );
}

const toStdout: Destination = async (texts, signal) => {
  // It may be someone else's file, or on a file system without modes. The shell chose it.
  orUndefined(() => fstatSync(1).isFile() && fchmodSync(1, 0o600));
  // Other commands end quietly when their reader leaves. Here that must be a failure.
  process.stdout.removeAllListeners('error').on('error', () => undefined);
  for await (const text of texts) {
    await new Promise<void>((written, fail) => {
      const undo = onAbort(signal, (reason) => {
        // A write that nobody reads would keep the process alive.
        setTimeout(() => process.exit(), TIDY_MS).unref();
        fail(reason);
      });
      process.stdout.write(text, (error) => {
        undo();
        if (error) fail(stdoutFailure(error));
        else written();
      });
    });
  }
};

async function replaceFile(path: string, texts: AsyncIterable<string>): Promise<void> {
  const draft = `${path}.${randomUUID().slice(0, 8)}.part`;
  try {
    await writeFile(draft, texts, { flag: 'wx', mode: 0o600, flush: true });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
  const folder = await open(dirname(path));
  await folder.sync().finally(() => folder.close());
}

/** A file appears whole or not at all. `storePath` is the SQLite file that is being read. */
export function destinationOf(file: string, storePath: string | undefined): Destination {
  if (file === '-') {
    if (!process.stdout.isTTY) return toStdout;
    throw badUsage('Name a file, as in "jobwire export mesh.jsonl", or pipe the export on.');
  }
  const exists = existsSync(file);
  if (exists && !statSync(file).isFile()) {
    throw badUsage(`${file} is not a plain file. Name a file, or "-" for standard output.`);
  }
  const path = exists ? realpathSync(file) : resolve(file);
  const ownFiles = ['', '-wal', '-shm', '.lock', '.opening'];
  if (storePath && ownFiles.some((end) => path === realpathSync(storePath) + end)) {
    throw badUsage(`${file} is part of the store itself. Name another file.`);
  }
  return (texts) =>
    replaceFile(path, texts).catch((error: unknown) => Promise.reject(cannotWrite(error, file)));
}
