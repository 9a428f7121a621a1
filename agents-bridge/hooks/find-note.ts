import { split } from 'shlex';
import { NAME_PATTERN } from '../../protocol/basics.ts';
import { orUndefined } from '../../protocol/errors.ts';
import type { NoteParts } from '../note.ts';

const START = / emit --job \S+ --attempt \d+ /;
const END = ' --event completed --detail ';

/** The words of the last `emit` command. None if it is only prose, with a stray apostrophe. */
function lastCommandOf(prompt: string): string[] {
  const command = prompt
    .split(/[\r\n]/)
    .map((line) => line.slice(0, Math.max(0, line.lastIndexOf(END))))
    .findLast((line) => START.test(line));
  return orUndefined(() => split(command ?? '')) ?? [];
}

/** The job that a prompt is for. The last note counts, since a prompt may quote another job's. */
export function findNote(prompt: string): NoteParts | undefined {
  const words = lastCommandOf(prompt);
  const flag = (name: string): string | undefined =>
    words.includes(name) ? words[words.indexOf(name) + 1] : undefined;
  const [jobId = '', url, prefix] = [flag('--job'), flag('--url'), flag('--prefix')];
  const attempt = Number(flag('--attempt'));
  if (!NAME_PATTERN.test(jobId) || !Number.isSafeInteger(attempt) || !url || !prefix)
    return undefined;
  const argv = words.slice(0, words.indexOf('--job') - 1);
  return { argv, url, prefix, jobId, attempt, workdir: flag('--workdir') ?? null };
}
