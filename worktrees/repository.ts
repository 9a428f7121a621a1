import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Git } from '../client/git/git.ts';
import { orUndefined } from '../protocol/errors.ts';
import { Note } from './files.ts';
import { type Move, undoMove } from './user-checkout.ts';

/** A live git holds the lock of a ref for milliseconds. */
const STALE_LOCK_MS = 2000;
const INTENT_FILE = '+intent.json';

/** What is being done to the user's repository, and would have to be cleared up after a crash. */
export interface Intent {
  /** The lock files that git may take for it. */
  readonly locks?: readonly string[];
  /** A checkout whose index is locked, and whether its files are being changed. */
  readonly move?: Move;
  readonly hasBegun?: boolean;
  /** The record of a worktree that is being added or removed. */
  readonly record?: string;
}

async function clearIfStale(lock: string): Promise<void> {
  const stamp = (): string | undefined =>
    orUndefined(() => `${statSync(lock).ino} ${statSync(lock).mtimeMs}`);
  const before = stamp();
  if (before === undefined) return;
  await sleep(STALE_LOCK_MS);
  if (stamp() === before) await rm(lock, { force: true });
}

/** A user's repository, and our own folder for its worktrees. */
export class Repository {
  /** Works on objects and refs, and has no work tree. */
  readonly git: Git;
  readonly folder: string;
  private readonly inTurn = pLimit(1);
  private readonly intent: Note<Intent & { commonFolder: string }>;

  constructor(
    readonly commonFolder: string,
    root: string,
    git: Git,
  ) {
    const name = basename(
      basename(commonFolder) === '.git' ? dirname(commonFolder) : commonFolder,
    ).replace(/[^\w.-]/g, '-');
    this.folder = join(
      root,
      `${name.slice(0, 40)}-${createHash('sha256').update(commonFolder).digest('hex').slice(0, 8)}`,
    );
    this.git = git.with({ GIT_DIR: commonFolder }, commonFolder);
    this.intent = new Note(join(this.folder, INTENT_FILE));
  }

  /** The repositories in which an earlier start of the bridge was cut short. */
  static interrupted(root: string): string[] {
    const names = orUndefined(() => readdirSync(root)) ?? [];
    return names.flatMap(
      (name) =>
        new Note<{ commonFolder: string }>(join(root, name, INTENT_FILE)).read()?.commonFolder ??
        [],
    );
  }

  /** Changes what the user's own git sees, one change at a time. If that is cut short, nothing of it stays in git's way. */
  change<Result>(
    intent: Intent,
    work: (begin: () => Promise<void>) => Promise<Result>,
  ): Promise<Result> {
    return this.inTurn(async () => {
      await this.clearUp();
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      const noted = { ...intent, commonFolder: this.commonFolder };
      await this.intent.write(noted);
      try {
        const result = await work(() => this.intent.write({ ...noted, hasBegun: true }));
        await this.intent.remove();
        return result;
      } catch (error) {
        await this.clearUp();
        throw error;
      }
    });
  }

  /** Resolves when no change is under way or half done. */
  settle(): Promise<void> {
    return this.inTurn(() => this.clearUp());
  }

  lockOf(ref: string): string {
    return join(this.commonFolder, `${ref}.lock`);
  }

  /** `from` is the commit that it must be at, or `''` if it must not exist. */
  async setRef(ref: string, commit: string, why: string, from?: string): Promise<void> {
    const args = [
      'update-ref',
      '--create-reflog',
      '-m',
      `jobwire: ${why}`,
      ref,
      commit,
      ...(from === undefined ? [] : [from]),
    ];
    await this.change({ locks: [this.lockOf(ref)] }, () => this.git.run(args));
  }

  async deleteRef(ref: string, from: string): Promise<void> {
    const locks = [
      this.lockOf(ref),
      this.lockOf('packed-refs'),
      join(this.commonFolder, 'packed-refs.new'),
    ];
    await this.change({ locks }, () => this.git.run(['update-ref', '-d', ref, from]));
  }

  private async clearUp(): Promise<void> {
    const intent = this.intent.read();
    if (!intent) return;
    if (intent.record) await rm(intent.record, { recursive: true, force: true });
    if (intent.move) await undoMove(this.git, intent.move, intent.hasBegun ?? false);
    await Promise.all((intent.locks ?? []).map(clearIfStale));
    await this.intent.remove();
  }
}
