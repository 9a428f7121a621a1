import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { ExportReading } from '../../cli/backup/reading.ts';
import { linesOf, SAMPLE_EXPORT } from './stores.ts';

const SAMPLE = readFileSync(SAMPLE_EXPORT, 'utf8');
const LINES = SAMPLE.trimEnd().split('\n');
const UNESCAPED = linesOf(SAMPLE).map((line) => JSON.stringify(line));

/** In pieces that split the BOM, characters and line ends. */
async function read(file: string | Buffer) {
  const bytes = Buffer.from(file);
  const chunks = [bytes.subarray(0, 1)];
  for (let at = 1; at < bytes.length; at += 333) chunks.push(bytes.subarray(at, at + 333));
  const items = [];
  const item = async (found: object) => void items.push(found);
  await new ExportReading('f', { item }).read(Readable.from(chunks));
  return items;
}

test.for(
  Object.entries({
    'a BOM': `\ufeff${SAMPLE}`,
    CRLF: SAMPLE.replaceAll('\n', '\r\n'),
    'no final newline': SAMPLE.trimEnd(),
    'blank lines': `\n${LINES.join('\n\n')}\n \n`,
    'no escapes': UNESCAPED.join('\n'),
    'UTF-16': Buffer.from(`\ufeff${UNESCAPED.join('\r\n')}\r\n`, 'utf16le'),
    'big-endian UTF-16': Buffer.from(`\ufeff${SAMPLE}`, 'utf16le').swap16(),
  }),
)('a file with %s reads as a clean one', async ([, file]) => {
  expect(await read(file)).toEqual(linesOf(SAMPLE).slice(1, -1));
});

test.for(
  Object.entries({
    'is empty': '',
    'is not a jobwire export. Give': '{"job_id":"a"}\n',
    'unpack it': gzipSync(SAMPLE),
    'export version 2': SAMPLE.replace('"jobwire_export":1', '"jobwire_export":2'),
    'format version 2': SAMPLE.replace('"store_format":1', '"store_format":2'),
    'cut short at line 4': LINES.slice(0, 4).join('\n').slice(0, -9),
    'cut short': `${LINES.slice(0, -1).join('\n')}\n`,
    'line 3 cannot be read': LINES.with(2, '{"type":"history"}').join('\n'),
    'checksum does not match': SAMPLE.replace('Half way', 'Half day'),
    'its checksum': LINES.toSpliced(5, 1).join('\n'),
    checksum: SAMPLE.replace('"running":false', '"running":true'),
    'comes after its end': SAMPLE + SAMPLE,
  }),
)('a bad file is refused with "%s"', async ([why, file]) => {
  await expect(read(file)).rejects.toThrow(why);
});

test.for([
  ['', 'is not a jobwire export'],
  [`${LINES[0]}\n`, 'line 2 is over the limit of 64 MiB'],
])('a line without end is refused (%#)', async ([start, why]) => {
  async function* endless() {
    yield Buffer.from(start);
    for (const chunk = Buffer.alloc(2 ** 20, 'x'); ; ) yield chunk;
  }
  await expect(new ExportReading('f', {}).read(endless())).rejects.toThrow(why);
});
