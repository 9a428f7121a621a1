import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import type { NoteParts } from '../note.ts';

const KEEP_MS = 7 * 24 * 3600 * 1000;

/** The job that a conversation is working on. */
export interface Binding {
  readonly note: NoteParts;
  readonly inTurn: boolean;
  /** The agent has had its one request to report. */
  readonly asked: boolean;
}

/**
 * Kept by the agent's id for the conversation. The environment cannot say which job a hook is
 * for: the panes of Codex share a daemon, which runs every hook with the first pane's variables.
 */
export class BindingFile {
  readonly #folder: string;
  readonly #path: string;

  constructor(home: string, agent: string, conversation: string) {
    this.#folder = join(home, 'hooks');
    this.#path = join(
      this.#folder,
      `${agent}-${createHash('sha256').update(conversation).digest('hex').slice(0, 24)}`,
    );
  }

  read(): Binding | undefined {
    try {
      return JSON.parse(readFileSync(this.#path, 'utf8'));
    } catch {
      return undefined;
    }
  }

  write(binding: Binding): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    writeFileAtomic.sync(this.#path, JSON.stringify(binding), { fsync: false });
  }

  /** Also removes those of conversations that ended without saying so. */
  remove(): void {
    rmSync(this.#path, { force: true });
    for (const path of readdirSync(this.#folder).map((name) => join(this.#folder, name))) {
      const changedAtMs = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      if (Date.now() - changedAtMs > KEEP_MS) rmSync(path, { force: true });
    }
  }
}
