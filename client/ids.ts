import { randomInt } from 'node:crypto';

const ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';

/** 60 random bits that are easy to read out and safe in a topic, a shell and a file name. */
export function newId(): string {
  let id = '';
  while (id.length < 12) id += ALPHABET[randomInt(ALPHABET.length)];
  return id;
}
