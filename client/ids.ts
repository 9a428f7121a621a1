import { randomInt } from 'node:crypto';

const ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';

let draw = (below: number): number => randomInt(below);

/** 60 random bits that are easy to read out and safe in a topic, a shell and a file name. */
export function newId(): string {
  let id = '';
  while (id.length < 12) {
    const bits = draw(2 ** 30);
    for (let shift = 0; shift < 30; shift += 5) id += ALPHABET[(bits >> shift) & 31];
  }
  return id;
}

/**
 * Spares loading node:crypto. Node seeds Math.random from it, so a process's first id cannot be
 * guessed, but later ones can from that. Only for a process that sends one report and ends.
 */
export function drawIdsCheaply(): void {
  draw = (below) => Math.floor(Math.random() * below);
}
