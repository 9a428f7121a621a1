import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { badUsage, errnoOf, messageOf } from '../protocol/errors.ts';

/** Reads a file, or standard input for `-`, and stops as soon as it is past `maxBytes`. */
export async function readTextFile(
  path: string,
  flag: string,
  maxBytes: number,
  ifTooLong = 'Leave the text in a file and send its path.',
): Promise<string> {
  const refuse = (why: string): never => {
    throw badUsage(`${flag} ${path}: ${why}`.trimStart());
  };
  const chunks: Buffer[] = [];
  let length = 0;
  try {
    for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
      length += chunk.length;
      if (length > maxBytes) break;
      chunks.push(chunk);
    }
  } catch (error) {
    refuse(`cannot be read (${errnoOf(error) ?? messageOf(error)}). Check the path.`);
  }
  if (length > maxBytes) {
    refuse(`is over the limit of ${maxBytes / 1024} KiB. ${ifTooLong}`);
  }
  const bytes = Buffer.concat(chunks);
  const text = legacyHookDecode(bytes, 'utf-8');
  if (text.includes('\uFFFD') && !isUtf8(bytes)) {
    refuse('is not UTF-8 text. Save it as UTF-8.');
  }
  return text;
}
