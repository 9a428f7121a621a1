// Plays a script as a command's output. Each run plays the next script of the file that it is given.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const [file] = process.argv.slice(2);
appendFileSync(`${file}.runs`, `${process.pid}\n`);
const scripts = JSON.parse(readFileSync(file, 'utf8'));
const run = readFileSync(`${file}.runs`, 'utf8').split('\n').length - 2;

for (const step of scripts[Math.min(run, scripts.length - 1)]) {
  if (typeof step === 'string') process.stdout.write(step);
  else if (typeof step === 'number') await sleep(step);
  else if ('exit' in step) process.exitCode = step.exit;
  else if ('until' in step) while (!existsSync(step.until)) await sleep(30);
  else for (;;) await sleep(100, process.stdout.write(step.forever));
}
