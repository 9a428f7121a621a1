import { join as quote } from 'shlex';
import stripAnsi from 'strip-ansi';

/** What is typed after a usage limit has ended. */
export const CONTINUE = 'continue';

const UNTYPEABLE = /[\p{Cc}\u2028\u2029]/u;

export interface NoteParts {
  /** How to start this jobwire by absolute paths, which no PATH can change. */
  readonly argv: readonly string[];
  readonly url: string;
  readonly prefix: string;
  readonly jobId: string;
  readonly attempt: number;
  readonly workdir: string | null;
}

/** D4: what a terminal could take for a key is removed, and the start is never a command. */
export function asPlainText(text: string): string {
  const plain = stripAnsi(text)
    .replace(/\r\n?|[\u0085\u2028\u2029]/g, '\n')
    .replace(/(?![\n\t])\p{Cc}/gu, '')
    .trimEnd();
  return /^[\s\p{Cf}]*[\p{L}\p{N}]/u.test(plain) ? plain : `Task:\n${plain}`;
}

function emitCommand({ argv, url, prefix, jobId, attempt, workdir }: NoteParts): string {
  // A folder whose name cannot be typed on one line is left for `emit` to find.
  const where = workdir === null || UNTYPEABLE.test(workdir) ? [] : ['--workdir', workdir];
  const mesh = ['--url', url, '--prefix', prefix];
  return quote([...argv, 'emit', '--job', jobId, '--attempt', String(attempt), ...where, ...mesh]);
}

function lastLine({ jobId }: NoteParts): string {
  return `That is all for job ${jobId}.`;
}

/**
 * A command of the note, under the words that say when to run it. A shell that gets the note by
 * mistake joins the two lines at the backslash, so to it the command is only arguments.
 */
function instruction(when: string, command: string): string {
  return `${when}: \\\n${command}`;
}

/** D7: the prompt, with the note that tells the agent how to report. */
export function withNote(prompt: string, parts: NoteParts): string {
  const emit = emitCommand(parts);
  return asPlainText(
    [
      prompt.trimEnd(),
      '',
      `[jobwire] This is job ${parts.jobId}, attempt ${parts.attempt}. Report on it with these shell commands.`,
      instruction('When you begin', `${emit} --event started`),
      instruction(
        'Every few minutes while you work',
        `${emit} --event progress --detail 'what you are doing'`,
      ),
      instruction(
        'When you are done, with your answer, adding --result-file FILE for a long one',
        `${emit} --event completed --detail 'your answer'`,
      ),
      instruction('If you cannot do it', `${emit} --event error --detail 'why not'`),
      lastLine(parts),
    ].join('\n'),
  );
}

export function reminder(parts: NoteParts): string {
  return asPlainText(
    [
      instruction(
        `Reminder from jobwire: job ${parts.jobId} has no result yet. Carry on with it, or if it is done, report your answer`,
        `${emitCommand(parts)} --event completed --detail 'your answer'`,
      ),
      lastLine(parts),
    ].join('\n'),
  );
}
