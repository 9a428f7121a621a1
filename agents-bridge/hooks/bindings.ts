import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { orUndefined } from '../../protocol/errors.ts';
import type { NoteParts } from '../note.ts';

const KEEP_MS = 7 * 24 * 3600 * 1000;

/** The job that a conversation is working on. */
export interface Binding {
  readonly note: NoteParts;
  /** When the job's prompt came. */
  readonly sinceMs?: number;
  /**
   * `paused`: a person interrupted or closed the conversation. `aside`: the CLI has since begun a
   * turn of its own, which is not the job's. From either, "continue" or a note takes the job up.
   */
  readonly stage: 'working' | 'stopped' | 'paused' | 'aside';
  readonly stoppedAtMs?: number;
  /** The CLI's id for the job's latest turn. */
  readonly promptId?: string;
  /** The prompts that the agent's timers will send. */
  readonly scheduled?: readonly string[];
  /** The agent has had its one request to report. */
  readonly asked: boolean;
}

export function isSameAttempt(one: NoteParts, other: NoteParts): boolean {
  return (['url', 'prefix', 'jobId', 'attempt'] as const).every((key) => one[key] === other[key]);
}

function bindingAt(path: string): Binding | undefined {
  return orUndefined(() => JSON.parse(readFileSync(path, 'utf8')));
}

/**
 * Kept by the agent's id for the conversation. The environment cannot say which job a hook is
 * for: the panes of Codex share a daemon, which runs every hook with the first pane's variables.
 */
export class BindingFile {
  private readonly folder: string;
  private readonly path: string;

  constructor(home: string, agent: string, conversation: string) {
    this.folder = join(home, 'hooks');
    const digest = createHash('sha256').update(conversation).digest('hex');
    this.path = join(this.folder, `${agent}-${digest.slice(0, 24)}`);
  }

  read(): Binding | undefined {
    return bindingAt(this.path);
  }

  /** An agent may pass its prompt on to another, note and all. The job stays with the first. */
  isTakenElsewhere(note: NoteParts): boolean {
    return this.all().some((path) => {
      const other = path === this.path ? undefined : bindingAt(path);
      return other?.stage === 'working' && isSameAttempt(other.note, note);
    });
  }

  write(binding: Binding): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    writeFileAtomic.sync(this.path, JSON.stringify(binding), { fsync: false });
  }

  /** Also removes those of conversations that were never taken up again. */
  remove(): void {
    rmSync(this.path, { force: true });
    for (const path of this.all()) {
      const changedAtMs = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      if (Date.now() - changedAtMs > KEEP_MS) rmSync(path, { force: true });
    }
  }

  private all(): string[] {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    return readdirSync(this.folder).map((name) => join(this.folder, name));
  }
}
