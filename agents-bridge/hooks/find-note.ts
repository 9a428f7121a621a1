import { split } from 'shlex';
import { NAME_PATTERN } from '../../protocol/basics.ts';
import type { NoteParts } from '../note.ts';

const COMMAND = /^(.* emit --job \S+ --attempt \d+ .*) --event completed --detail /gm;

/** The job that a prompt is for. The last note counts, since a prompt may quote another job's. */
export function findNote(prompt: string): NoteParts | undefined {
  const command = [...prompt.matchAll(COMMAND)].at(-1)?.[1];
  if (!command) return undefined;
  const words = split(command);
  const flag = (name: string): string | undefined =>
    words.includes(name) ? words[words.indexOf(name) + 1] : undefined;
  const [jobId = '', url, prefix] = [flag('--job'), flag('--url'), flag('--prefix')];
  if (!NAME_PATTERN.test(jobId) || !url || !prefix) return undefined;
  const argv = words.slice(0, words.indexOf('--job') - 1);
  return {
    argv,
    url,
    prefix,
    jobId,
    attempt: Number(flag('--attempt')),
    workdir: flag('--workdir') ?? null,
  };
}
