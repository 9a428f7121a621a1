export class Entry {
  /** Undefined for a file. */
  readonly names: Set<string> | undefined;
  readonly mtimeMs: number;
  readonly nlink = 1;
  text = '';

  constructor(isFolder: boolean, mtimeMs: number) {
    this.names = isFolder ? new Set() : undefined;
    this.mtimeMs = mtimeMs;
  }

  get size(): number {
    return Buffer.byteLength(this.text);
  }

  isDirectory(): boolean {
    return this.names !== undefined;
  }

  isFile(): boolean {
    return this.names === undefined;
  }

  isSymbolicLink(): boolean {
    return false;
  }
}

export function errno(code: string, path: string): Error {
  return Object.assign(new Error(`${code}: ${path}`), { code });
}

/** The files of the host that the bridge, the agents and the clients share. */
export class Disk {
  readonly entries = new Map([['/', new Entry(true, 0)]]);

  constructor() {
    for (const path of ['/project', '/project/.git']) this.link(path, new Entry(true, 0));
    this.link('/project/.git/HEAD', new Entry(false, 0));
  }

  find(path: string): Entry {
    const entry = this.entries.get(path);
    if (entry) return entry;
    throw errno('ENOENT', path);
  }

  link(path: string, entry: Entry): Entry {
    const slash = path.lastIndexOf('/');
    this.find(path.slice(0, slash) || '/').names?.add(path.slice(slash + 1));
    this.entries.set(path, entry);
    return entry;
  }

  unlink(path: string): void {
    const slash = path.lastIndexOf('/');
    for (const name of this.entries.get(path)?.names ?? []) this.unlink(`${path}/${name}`);
    this.entries.get(path.slice(0, slash))?.names?.delete(path.slice(slash + 1));
    this.entries.delete(path);
  }
}
