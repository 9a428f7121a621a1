import { parse, TomlError } from 'smol-toml';
import type { z } from 'zod';
import { JobwireError, orUndefined } from '../protocol/errors.ts';

type Path = readonly PropertyKey[];

function valueAt(value: unknown, path: Path): unknown {
  return path.reduce(
    (inner, key) => (inner as Record<PropertyKey, unknown> | undefined)?.[key],
    value,
  );
}

/** A TOML file, whose every fault is told with its line. */
export class TomlFile {
  constructor(
    readonly path: string,
    private readonly text: string,
  ) {}

  read<Value>(schema: z.ZodType<Value>): Value {
    const { data, error } = schema.safeParse(this.parse());
    const [issue] = error?.issues ?? [];
    if (!issue) return data as Value;
    const unknown = issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [];
    const path = [...issue.path, ...unknown];
    const message = issue.code === 'invalid_key' ? issue.issues[0]?.message : issue.message;
    throw this.faultAt(path, `${path.join('.')} ${message}.`);
  }

  faultAt(path: Path, problem: string): JobwireError {
    return this.fault(this.lineOf(path), problem);
  }

  private fault(line: number, problem: string): JobwireError {
    return new JobwireError('BAD_SETTINGS', `${this.path}, line ${line}: ${problem}`);
  }

  private parse(): unknown {
    try {
      return parse(this.text);
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      // The rest of the message quotes the file, which may hold a secret.
      const [cause] = error.message.replace('Invalid TOML document: ', '').split('\n');
      throw this.fault(error.line, `${cause}. Correct the TOML there.`);
    }
  }

  /** The parser keeps no places. But a value begins after the longest start of the file that parses without it. */
  private lineOf(path: Path): number {
    const lines = this.text.split(/(?<=\n)/);
    let before = 0;
    for (let count = 1; count <= lines.length; count++) {
      const start = orUndefined(() => parse(lines.slice(0, count).join('')));
      if (valueAt(start, path) !== undefined) return before + 1;
      if (start) before = count;
    }
    return path.length > 0 ? this.lineOf(path.slice(0, -1)) : 1;
  }
}
