import { randomBytes } from 'node:crypto';

const ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';

let draw = (count: number): Iterable<number> => randomBytes(count);

/** 60 random bits that are easy to read out and safe in a topic, a shell and a file name. */
export function newId(): string {
  return Array.from(draw(12), (byte) => ALPHABET[byte % 32]).join('');
}

/**
 * Spares loading node:crypto. Node seeds Math.random from it, so a process's first id cannot be
 * guessed, but later ones can from that. Only for a process that sends one report and ends.
 */
export function drawIdsCheaply(): void {
  draw = (count) => Array.from({ length: count }, () => Math.floor(Math.random() * 256));
}
