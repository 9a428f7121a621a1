import { mkdir, readFile, readlink, realpath, rm, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { isTooDeep } from '../../protocol/basics.ts';
import { JobwireError } from '../../protocol/errors.ts';
import { fieldsOf, parseFields, textOf } from '../headless/decoders/fields.ts';
import { JsonDocument } from './json-document.ts';

/** Claude Code keeps its history in the same file as its servers. */
const MAX_MIB = 128;
/** Reading a value recurses, so a deeper one could end an edit half-way. */
const MAX_DEPTH = 256;
const BOM = '\uFEFF';
const BARE = /^(\{\s*\}|\[\s*\])$/;
/** Matches a file that holds no value: nothing but blank space and comments. */
const NO_VALUE = /^(?:\s|\/\/.*(?!.)|\/\*(?:[^*]|\*(?!\/))*\*\/)*$/;

export type FileChange = 'created' | 'updated' | 'deleted' | 'unchanged';

export function invalidSettings(path: string, problem: string): JobwireError {
  const nextStep = 'It was left untouched. Fix the file, then run this again.';
  return new JobwireError('BAD_SETTINGS', `Cannot use ${path}: ${problem}.`, { nextStep });
}

function inaccessible(verb: string, path: string, cause: unknown): JobwireError {
  const problem = `Cannot ${verb} ${path} (${(cause as Error).message}).`;
  return new JobwireError('BAD_SETTINGS', problem, { cause, nextStep: 'Check it and its folder.' });
}

export async function readText(path: string): Promise<string | null> {
  try {
    const info = await stat(path);
    if (!info.isFile()) throw invalidSettings(path, 'it is not a regular file');
    if (info.size > MAX_MIB * 2 ** 20) throw invalidSettings(path, `it is over ${MAX_MIB} MiB`);
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(await readFile(path));
  } catch (cause) {
    if (cause instanceof JobwireError) throw cause;
    if (cause instanceof TypeError) throw invalidSettings(path, 'it is not saved as UTF-8');
    if ((cause as NodeJS.ErrnoException).code === 'ENOENT') return null;
    throw inaccessible('read', path, cause);
  }
}

/** Where a link leads, even if nothing is there yet. */
async function targetOf(path: string): Promise<string> {
  const link = await readlink(path).catch(() => null);
  return link === null ? path : targetOf(resolve(await realpath(dirname(path)), link));
}

/**
 * Replaces `original` atomically, through any link and with the file's mode and owner. The agent
 * may be running, and what it has written since the file was read must not be lost.
 */
export async function saveText(
  path: string,
  original: string | null,
  text: string | null,
): Promise<FileChange> {
  if ((await readText(path)) !== original) {
    const message = `${path} was left untouched: another program has just changed it. Run this again.`;
    throw new JobwireError('BAD_SETTINGS', message);
  }
  try {
    const target = await targetOf(path);
    await mkdir(dirname(target), { recursive: true });
    await (text === null ? rm(target) : writeFileAtomic(target, text));
  } catch (cause) {
    throw inaccessible('write', path, cause);
  }
  if (text === null) return 'deleted';
  return original === null ? 'created' : 'updated';
}

/**
 * One agent's settings file. Uninstalling removes the objects and lists that it leaves empty, and
 * an empty file. Those that were there, empty, before are noted in a small file beside it.
 */
export class SettingsFile {
  readonly document: JsonDocument;
  private readonly notePath: string;
  /** The text of what was empty before, by its JSON path. */
  private readonly wasEmpty = new Map<string, string>();
  /** Nothing is left of a file that installing had made. */
  private vacated = false;

  private constructor(
    readonly path: string,
    private readonly original: string | null,
  ) {
    this.notePath = join(dirname(path), `.${basename(path)}.jobwire`);
    let text = original?.replace(/^\uFEFF/, '') ?? '';
    if (NO_VALUE.test(text)) text += /[^\n]$/.test(text) ? '\n{}\n' : '{}\n';
    try {
      this.document = new JsonDocument(text);
      if (isTooDeep(this.document.get([]), MAX_DEPTH))
        throw new Error(`it nests over ${MAX_DEPTH} deep`);
    } catch (error) {
      throw invalidSettings(path, `it is not valid JSON: ${(error as Error).message}`);
    }
  }

  static async open(path: string): Promise<SettingsFile> {
    const file = new SettingsFile(path, await readText(path));
    const note = file.original === null ? null : await readText(file.notePath);
    for (const [key, text] of Object.entries(fieldsOf(parseFields(note ?? '')))) {
      if (BARE.test(textOf(text))) file.wasEmpty.set(key, textOf(text));
    }
    return file;
  }

  /** Appends to the list at `path`, which is made if missing. */
  append(path: readonly string[], value: unknown): void {
    for (let depth = 0; depth <= path.length && this.original !== null; depth++) {
      const text = this.document.emptyText(path.slice(0, depth));
      if (text !== null && BARE.test(text))
        this.wasEmpty.set(JSON.stringify(path.slice(0, depth)), text);
    }
    this.document.append(path, value);
  }

  /** After a removal from the list at `path`, takes away what `append` had made for it. */
  prune(path: readonly string[]): void {
    // A comment inside is the user's, and keeps its container.
    if (!BARE.test(this.document.emptyText(path) ?? '')) return;
    const before = this.wasEmpty.get(JSON.stringify(path));
    this.wasEmpty.delete(JSON.stringify(path));
    if (before !== undefined) {
      this.document.replace(path, before);
    } else if (path.length > 0) {
      this.document.remove(path);
      this.prune(path.slice(0, -1));
    } else {
      this.document.replace(path, '{}');
      this.vacated = this.document.text === '{}\n';
    }
  }

  async save(): Promise<FileChange> {
    const text = (this.original?.startsWith(BOM) ? BOM : '') + this.document.text;
    const holdsNothing = this.document.emptyText([]) !== null;
    if (text === this.original || !this.document.edited) return 'unchanged';
    const notes = JSON.stringify(Object.fromEntries(this.wasEmpty));
    const note = this.wasEmpty.size === 0 ? null : notes;
    const isEmptied = this.vacated && holdsNothing;
    const change = await saveText(this.path, this.original, isEmptied ? null : text);
    const oldNote = await readText(this.notePath);
    if (note !== oldNote) await saveText(this.notePath, oldNote, note);
    return change;
  }
}
