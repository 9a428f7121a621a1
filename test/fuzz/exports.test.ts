import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { ExportReading } from '../../store/backup/reading.ts';
import { FORMAT_VERSION } from '../../store/upgrades/steps.ts';
import { SAMPLE_EXPORT, sealed } from '../data/stores.ts';
import { chunksOf, cuts, forAll, mutated, pick, unlessRefused } from './inputs.ts';

const [FIRST, ...LINES] = readFileSync(SAMPLE_EXPORT, 'utf8')
  .trimEnd()
  .split('\n')
  .map((line) => JSON.parse(line));
// In the newest format, so that no record is upgraded as it is read.
const HEADER = { ...FIRST, store_format: FORMAT_VERSION };
const ITEMS = ['history', 'record', 'blob', 'journal'].map((wanted) =>
  LINES.find(({ type }) => type === wanted),
);
const SMALL = sealed([HEADER, ...ITEMS]);

async function read(chunks: Buffer[]) {
  const items = [];
  const reading = new ExportReading('x', { item: (item) => void items.push(item) });
  const { header } = await reading.read(Readable.from(chunks));
  return [header, ...items];
}

test('an export is read the same in any chunks and any encoding', () => {
  const forms = [SMALL, `\ufeff${SMALL.replaceAll('\n', '\r\n')}`].map((text) => Buffer.from(text));
  return forAll(
    200,
    [pick([...forms, Buffer.from(`\ufeff${SMALL}`, 'utf16le')]), cuts],
    async (bytes, places) =>
      expect(await read(chunksOf(bytes, [1, ...places]))).toEqual([HEADER, ...ITEMS]),
  );
});

test('a damaged export is refused, unless it still says the same', () =>
  forAll(500, [mutated([SMALL]), cuts], async (text, places) => {
    const found = await unlessRefused(() => read(chunksOf(Buffer.from(text), places)));
    if (found) expect(found).toEqual([HEADER, ...ITEMS]);
  }));
