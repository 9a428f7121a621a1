// Stands in for node:timers/promises, node:crypto, node:os, node:net and node:child_process.
import { EventEmitter } from 'node:events';
import { startScript } from '../fakes/machine.ts';
import { world } from '../world.ts';
import { clearTimeout, setImmediate as soon, setTimeout as startTimer } from './globals.ts';

export { createHash, createHmac, hash } from 'node:crypto';
export { isIPv6 } from 'node:net';

export function setTimeout(delayMs: number, value?: unknown, options?: { signal?: AbortSignal }) {
  const signal = options?.signal;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = startTimer(() => {
      signal?.removeEventListener('abort', abort);
      resolve(value);
    }, delayMs);
    signal?.addEventListener('abort', abort);
  });
}

export function setImmediate(): Promise<void> {
  return new Promise((resolve) => soon(resolve));
}

export function randomBytes(length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  const { random } = world;
  for (let at = 0; at < length; at++) bytes[at] = random.next() * 256;
  return bytes;
}

export function randomInt(below: number): number {
  return world.random.between(0, below - 1);
}

export function randomUUID(): string {
  return randomBytes(16)
    .toString('hex')
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

export function hostname(): string {
  return world.process.host.name;
}

export function availableParallelism(): number {
  return 1;
}

export function spawn(_shell: string, [script]: string[]): EventEmitter {
  const child = Object.assign(new EventEmitter(), { unref: () => undefined });
  startScript(script);
  soon(() => child.emit('spawn'));
  return child;
}

export function homedir(): string {
  return '/home';
}

export function spawnSync(): never {
  throw new Error('A simulated process starts no other.');
}
