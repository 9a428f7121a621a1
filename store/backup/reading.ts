import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { parseJson } from '../../protocol/basics.ts';
import { badUsage, JobwireError } from '../../protocol/errors.ts';
import { STEPS } from '../upgrades/steps.ts';
import { needsUpgrade, type Step, type Upgrade, upgradeJson } from '../upgrades/upgrade.ts';
import {
  EXPORT_VERSION,
  type Header,
  headerSchema,
  type Item,
  lineSchema,
  MAX_LINE_LENGTH,
  MAX_LINE_MIB,
  type Summary,
  Tally,
  type Trailer,
  versionsSchema,
} from './format.ts';

const MAX_HEADER_LENGTH = 4096;
const BOM_BYTES = 3;

export interface Reader {
  header?(header: Header): void;
  /** `length` is that of the item's line. */
  item?(item: Item, length: number): Promise<void> | undefined;
}

async function* textsOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let head = Buffer.alloc(0);
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const chunk of chunks) {
    if (!decoder) head = Buffer.concat([head, chunk]);
    if (head.length < BOM_BYTES) continue;
    const bytes = decoder ? chunk : head;
    decoder ??= new TextDecoder(getBOMEncoding(head) ?? 'utf-8');
    yield decoder.decode(bytes, { stream: true });
  }
  yield decoder?.decode() ?? '';
}

/**
 * One pass over an export, which hands its records on in the newest format. They can be trusted
 * only once it has resolved.
 */
export class ExportReading {
  private readonly tally = new Tally();
  private lineNumber = 1;
  private header: Header | undefined;
  private trailer: Trailer | undefined;
  private upgrade: Upgrade | undefined;
  /** Kept for the end, because the cause may be damage that only the checksum shows. */
  private upgradeFailure: unknown;

  constructor(
    private readonly name: string,
    private readonly reader: Reader,
    private readonly steps: readonly Step[] = STEPS,
  ) {}

  async read(chunks: AsyncIterable<Buffer>): Promise<Summary> {
    let line = '';
    for await (const text of textsOf(chunks)) {
      for (const [at, piece] of text.split(/\r\n?|\n/).entries()) {
        if (at > 0) {
          await this.take(line, false);
          this.lineNumber++;
          line = '';
        }
        line += piece;
        this.checkLength(line);
      }
    }
    await this.take(line, true);
    if (!this.header) throw this.refusal('is empty. Check that the export succeeded.');
    if (!this.trailer) throw this.cutShort();
    if (this.upgradeFailure) throw this.upgradeFailure;
    return { header: this.header, counts: this.tally.counts };
  }

  private checkLength({ length }: string): void {
    if (!this.header && length > MAX_HEADER_LENGTH) throw this.foreign();
    if (length <= MAX_LINE_LENGTH) return;
    throw this.damaged(`line ${this.lineNumber} is over the limit of ${MAX_LINE_MIB} MiB`);
  }

  private take(text: string, isLast: boolean): Promise<void> | undefined {
    if (text.trim() === '') return undefined;
    const value = parseJson<unknown>(text);
    if (!this.header) return void this.takeHeader(value);
    if (this.trailer) throw this.damaged(`line ${this.lineNumber} comes after its end`);
    if (!lineSchema.safeParse(value).success) {
      throw isLast ? this.cutShort() : this.damaged(`line ${this.lineNumber} cannot be read`);
    }
    // As it was written: the schema would drop the fields that it does not name.
    const line = value as Item | Trailer;
    if (line.type !== 'end') {
      this.tally.add(line);
      return this.reader.item?.(this.upgraded(line), text.length);
    }
    this.trailer = this.tally.trailer();
    if (line.sha256 !== this.trailer.sha256) throw this.damaged('its checksum does not match');
    return undefined;
  }

  private upgraded(item: Item): Item {
    if (item.type !== 'record' || !this.upgrade) return item;
    try {
      const json = upgradeJson(this.upgrade, item, JSON.stringify(item.value));
      return { ...item, value: JSON.parse(json) };
    } catch (error) {
      this.upgradeFailure ??= error;
      return item;
    }
  }

  private takeHeader(value: unknown): void {
    const versions = versionsSchema.safeParse(value).data;
    if (!versions) throw this.foreign();
    if (versions.jobwire_export > EXPORT_VERSION) {
      const message = `${this.name} has export version ${versions.jobwire_export}, and this jobwire reads up to ${EXPORT_VERSION}. Upgrade jobwire.`;
      throw new JobwireError('STORE_TOO_NEW', message);
    }
    const upgrade = { description: this.name, from: versions.store_format, steps: this.steps };
    if (needsUpgrade(upgrade)) this.upgrade = upgrade;
    if (!headerSchema.safeParse(value).success) throw this.damaged('its header cannot be read');
    this.header = value as Header;
    this.tally.add(this.header);
    this.reader.header?.(this.header);
  }

  private foreign(): JobwireError {
    return this.refusal(
      'is not a jobwire export. Give a file that "jobwire export" wrote, and unpack it if it is compressed.',
    );
  }

  private cutShort(): JobwireError {
    return this.refusal(
      `is cut short at line ${this.lineNumber}. Copy it again, or make a new export.`,
    );
  }

  private damaged(why: string): JobwireError {
    return this.refusal(`is damaged: ${why}. Use an unedited copy, or make a new export.`);
  }

  private refusal(what: string): JobwireError {
    return badUsage(`${this.name} ${what}`);
  }
}
