// Stands in for node:fs. A process that crashes runs on to its next wait, but changes nothing.
import { dirname } from 'node:path';
import { Entry, errno } from '../fakes/disk.ts';
import { world } from '../world.ts';

export const constants = { O_RDONLY: 0, O_NOFOLLOW: 0, O_NONBLOCK: 0 };

function isDead(): boolean {
  return world.process.state === 'dead';
}

function create(path: string, isFolder: boolean): Entry {
  const entry = new Entry(isFolder, Date.now());
  if (isDead()) return entry;
  if (world.disk.entries.has(path)) throw errno('EEXIST', path);
  if (world.suffers('failed write: disk', 1, 'to create a file')) throw errno('ENOSPC', path);
  return world.disk.link(path, entry);
}

export function existsSync(path: string): boolean {
  return world.disk.entries.has(path);
}

export function statSync(path: string, options?: { throwIfNoEntry: boolean }): Entry | undefined {
  return options?.throwIfNoEntry === false ? world.disk.entries.get(path) : world.disk.find(path);
}

export function mkdirSync(path: string, options?: { recursive: boolean }): void {
  if (options?.recursive && existsSync(path)) return;
  if (options?.recursive) mkdirSync(dirname(path), options);
  create(path, true);
}

export function readdirSync(path: string, options?: { withFileTypes: boolean }): unknown[] {
  const names = [...(world.disk.find(path).names ?? [])];
  if (!options?.withFileTypes) return names;
  return names.map((name) => {
    const isFile = world.disk.find(`${path}/${name}`).isFile();
    return { name, isFile: () => isFile, isDirectory: () => !isFile };
  });
}

/** The entry itself serves as the descriptor. */
export function openSync(path: string, flags: string | number): Entry {
  if (flags === 'a') return world.disk.entries.get(path) ?? create(path, false);
  if (flags !== 'w' && flags !== 'wx') return world.disk.find(path);
  const known = flags === 'w' && !isDead() ? world.disk.entries.get(path) : undefined;
  return Object.assign(known ?? create(path, false), { text: '' });
}

export function writeFileSync(to: string | Entry, text: string, options?: { flag: string }): void {
  const entry = typeof to === 'string' ? openSync(to, options?.flag ?? 'w') : to;
  if (isDead()) return;
  if (world.suffers('failed write: disk', 1, 'to fill a file')) throw errno('ENOSPC', 'write');
  entry.text = text;
}

export function readFileSync(path: string): string {
  return world.disk.find(path).text;
}

export function readSync(file: Entry, into: Buffer, options?: { position?: number }): number {
  return into.write(file.text.slice(options?.position ?? 0));
}

export function appendFileSync(path: string, text: string): void {
  const entry = openSync(path, 'a');
  if (!isDead()) entry.text += text;
}

export function linkSync(from: string, to: string): void {
  if (existsSync(to)) throw errno('EEXIST', to);
  if (!isDead()) world.disk.link(to, world.disk.find(from));
}

export function renameSync(from: string, to: string): void {
  if (isDead()) return;
  const entry = world.disk.link(to, world.disk.find(from));
  world.disk.unlink(from);
  if (to.includes('/spool/')) world.tell('spooled', JSON.parse(entry.text));
}

export function rmSync(path: string): void {
  if (!isDead()) world.disk.unlink(path);
}

export function unlinkSync(path: string): void {
  world.disk.find(path);
  rmSync(path);
}

export function fsyncSync(): void {
  world.tempt(4);
}

export function fstatSync(file: Entry): Entry {
  return file;
}

export function closeSync(): void {}

export function readlinkSync(path: string): never {
  throw errno('EINVAL', path);
}

export const realpathSync = { native: (path: string): string => path };

export { statSync as lstatSync };
