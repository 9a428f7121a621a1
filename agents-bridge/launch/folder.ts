import { createHash } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { markOf } from '../../client/processes/family.ts';
import { parseJson } from '../../protocol/basics.ts';
import { errnoOf, orUndefined } from '../../protocol/errors.ts';
import type { Exit } from '../../protocol/launches.ts';
import { conversationIn } from './conversation.ts';
import { type Program, scriptFor } from './script.ts';

/** What a later start of the bridge needs to know of a launch. */
export interface About {
  readonly program: string;
  /** The profile that reads its pane. Null if it has none. */
  readonly kind: string | null;
}

type File =
  | 'launch.sh'
  | 'pid'
  | 'status'
  | 'about.json'
  | 'ending.json'
  | 'ready'
  | 'plan.json'
  | 'beats.jsonl'
  | 'log';

/** All that is on disk of one launch. With this a bridge takes it up again after a crash (S1). */
export class LaunchFolder {
  /** Every process of the launch has the mark of this id among its variables. */
  readonly runId: string;

  constructor(readonly path: string) {
    this.runId = createHash('sha256').update(path).digest('hex').slice(0, 24).toUpperCase();
  }

  pathOf(file: File): string {
    return join(this.path, file);
  }

  make(): void {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
  }

  read(file: File): string | undefined {
    return orUndefined(() => readFileSync(this.pathOf(file), 'utf8'));
  }

  write(file: File, text: string): void {
    writeFileAtomic.sync(this.pathOf(file), text, { mode: 0o600, fsync: false });
  }

  has(file: File): boolean {
    return existsSync(this.pathOf(file));
  }

  /** Gives the command that begins the launch. */
  writeScript(program: Program, about: About): string[] {
    this.write('about.json', JSON.stringify(about));
    const paths = { pid: this.pathOf('pid'), status: this.pathOf('status') };
    this.write('launch.sh', scriptFor(program, paths, markOf(this.runId)));
    return ['/bin/sh', this.pathOf('launch.sh')];
  }

  get about(): About | undefined {
    return parseJson(this.read('about.json') ?? '');
  }

  /** The script's process and its parent. */
  get pids(): number[] {
    return (this.read('pid')?.match(/\d+/g) ?? []).map(Number);
  }

  /** The exit status of the program, once it has ended. */
  get status(): number | undefined {
    const text = this.read('status')?.trim();
    return text ? Number(text) : undefined;
  }

  /** Keeps a script that has yet to run from starting anything. False if one has. */
  seal(): boolean {
    try {
      writeFileSync(this.pathOf('pid'), '', { flag: 'wx' });
      return true;
    } catch (error) {
      return errnoOf(error) !== 'EEXIST';
    } finally {
      rmSync(this.pathOf('launch.sh'), { force: true });
    }
  }

  get ending(): Exit | undefined {
    const ending = parseJson<Exit>(this.read('ending.json') ?? '');
    return ending && { ...ending, conversation: conversationIn(this.path) };
  }

  /** The first ending stands, so that what the bridge does about it cannot change it. */
  end(ending: Exit): void {
    const part = `${this.pathOf('ending.json')}.${process.pid}`;
    // On a full disk the ending is only in the bridge's memory, which is enough unless it crashes too.
    orUndefined(() => {
      writeFileSync(part, JSON.stringify(ending), { mode: 0o600 });
      linkSync(part, this.pathOf('ending.json'));
    });
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}
