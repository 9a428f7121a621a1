import { setImmediate } from 'node:timers/promises';

/** A command and its arguments. */
export type Command = readonly string[];

/** All but the plainest bytes are given by their number, so that tmux takes none for syntax. */
function literal(word: string): string {
  const bytes = Buffer.from(word).toString('latin1');
  const byNumber = (byte: string): string => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `"${bytes.replace(/[^\w ,./:=-]/g, byNumber)}"`;
}

/** For `source-file`. A command that fails ends its line, and the next line still runs. */
export function lineOf(commands: readonly Command[]): string {
  return `${commands.map((words) => words.map(literal).join(' ')).join(' ; ')}\n`;
}

/** Runs the lines that come together with one process, which costs far more than any of them. */
export class Script<Result> {
  private open: { lines: string[]; result: Promise<Result> } | undefined;

  constructor(private readonly run: (text: string) => Promise<Result>) {}

  /** Gives the result of the whole script that the line was in. */
  add(...commands: readonly Command[]): Promise<Result> {
    if (!this.open) {
      const lines: string[] = [];
      const result = setImmediate().then(() => {
        this.open = undefined;
        return this.run(lines.join(''));
      });
      this.open = { lines, result };
    }
    this.open.lines.push(lineOf(commands));
    return this.open.result;
  }
}
