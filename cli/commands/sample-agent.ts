import { exec } from 'node:child_process';
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Command } from 'commander';
import { orUndefined } from '../../protocol/errors.ts';
import { print } from '../terminal/printing.ts';

const PASTE_START = '\x1b[200~';
const PASTE_END = '\x1b[201~';

/** What it was last asked to write, for a prompt that only says what to mend. */
let file: string | undefined;

/** At its first attempt it makes the mistake that the task asks for. */
function write(path: string, task: string, isFirst: boolean): void {
  mkdirSync(dirname(path), { recursive: true });
  const half = orUndefined(() => readFileSync(path, 'utf8').split('\n')[0]);
  writeFileSync(path, `${half ?? `# ${basename(path)}`}\n`);
  if (isFirst && /\bcrash halfway/i.test(task)) process.kill(process.pid, 'SIGKILL');
  appendFileSync(
    path,
    isFirst && /\bleave a TODO/i.test(task) ? 'TODO\n' : 'All there is to know.\n',
  );
}

/** Does what a model does with the note: it runs the commands as they are written. */
async function work(message: string): Promise<void> {
  const at = message.lastIndexOf('[jobwire]');
  if (at < 0) return print('That is no job. Send one with "jobwire submit".');
  const [task, note] = [message.slice(0, at).trim(), message.slice(at)];
  const report = async (event: string, answer: string = ''): Promise<void> => {
    const command = note.split('\n').find((line) => line.includes(` --event ${event}`));
    await promisify(exec)(command?.replace('your answer', answer) ?? 'false');
  };
  const isFirst = note.includes(' --attempt 1 ');
  file = /^Write (\w[\w/-]*\.md)\b/m.exec(task)?.[1] ?? (isFirst ? undefined : file);
  print('Working on it.');
  await report('started');
  await sleep(1000 * Number(/\btake (\d{1,5}) seconds?/i.exec(task)?.[1] ?? 0));
  // One that a person started in their own checkout changes nothing there.
  const target = process.env.JOBWIRE_JOB && file;
  if (target) write(target, task, isFirst);
  const answer = target ? `Wrote ${target}.` : `The task has ${task.split(/\s+/).length} words.`;
  await report('completed', answer);
  print(answer);
}

async function run(): Promise<void> {
  const { stdin, stdout } = process;
  const prompt = (): unknown => stdout.write('sample agent> ');
  if (stdin.isTTY) stdin.setRawMode(true);
  if (stdout.isTTY) stdout.write('\x1b[?2004h');
  prompt();
  let typed = '';
  for await (const chunk of stdin.setEncoding('utf8') as AsyncIterable<string>) {
    if (chunk.includes('\x03') || chunk.includes('\x04')) break;
    typed += chunk;
    const pasting = typed.lastIndexOf(PASTE_START) > typed.lastIndexOf(PASTE_END);
    const plain = (text: string): string =>
      text.replaceAll(PASTE_START, '').replaceAll(PASTE_END, '');
    if (stdout.isTTY) stdout.write(plain(chunk));
    if (pasting || !typed.endsWith('\r')) continue;
    print('');
    await work(plain(typed)).catch((error: Error) => print(error.message));
    typed = '';
    prompt();
  }
  if (stdout.isTTY) stdout.write('\x1b[?2004l\n');
}

export function addSampleAgent(program: Command): void {
  program
    .command('sample-agent')
    .description(
      'a stand-in agent to try jobwire with: it counts words, and obeys "take N seconds" and "Write FILE.md"',
    )
    .action(run);
}
