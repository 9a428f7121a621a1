import { exec } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Command } from 'commander';
import { print } from '../terminal/printing.ts';

const PASTE_START = '\x1b[200~';
const PASTE_END = '\x1b[201~';

/** Does what a model does with the note: it runs the commands as they are written. */
async function work(message: string): Promise<void> {
  const at = message.lastIndexOf('[jobwire]');
  if (at < 0) return print('That is no job. Send one with "jobwire submit".');
  const task = message.slice(0, at).trim();
  const report = async (event: string, answer: string = ''): Promise<void> => {
    const command = message
      .slice(at)
      .split('\n')
      .find((line) => line.includes(` --event ${event}`));
    await promisify(exec)(command?.replace('your answer', answer) ?? 'false');
  };
  print('Working on it.');
  await report('started');
  await sleep(1000 * Number(/\btake (\d{1,5}) seconds?/i.exec(task)?.[1] ?? 0));
  const answer = `The task has ${task.split(/\s+/).length} words.`;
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
      'a stand-in agent to try jobwire with: it counts words, and obeys "take N seconds"',
    )
    .action(run);
}
