// An agent for a pane, whose work is a shell script. The script gets the prompt on stdin, and the
// note's commands as the functions `started`, `completed ANSWER` and `failed WHY`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';

const [script, log] = process.argv.slice(2);
const { JOBWIRE_JOB: job, JOBWIRE_ATTEMPT: attempt, JOBWIRE_AGENT: name } = process.env;
const record = (event, more) =>
  appendFileSync(
    log,
    `${JSON.stringify({ event, job, attempt, name, pid: process.pid, at: Date.now(), ...more })}\n`,
  );

async function work(prompt) {
  record('prompt', { prompt });
  const emit = /^(.* emit --job .*) --event started$/m.exec(prompt)?.[1];
  const functions = `started() { ${emit} --event started; }
    completed() { ${emit} --event completed --detail "\${1:-done}"; }
    failed() { ${emit} --event error --detail "$1"; }
    AGENT=${process.pid}`;
  const child = spawn('/bin/sh', ['-c', `${functions}\n. "$0"`, script], { stdio: ['pipe', 1, 2] });
  child.stdin.on('error', () => {}).end(prompt);
  await once(child, 'exit');
}

record('start', { env: process.env, cwd: process.cwd() });
// An agent that outlives its pane is the hard case.
process.on('SIGHUP', () => setInterval(() => {}, 1000));
for (const stream of [process.stdin, process.stdout]) stream.on('error', () => {});
process.stdin.setRawMode(true).setEncoding('utf8');
process.stdout.write('\x1b[?2004hagent> ');
let typed = '';
process.stdin.on('data', async (chunk) => {
  typed += chunk;
  const plain = (text) => text.replaceAll('\x1b[200~', '').replaceAll('\x1b[201~', '');
  process.stdout.write(plain(chunk));
  if (!typed.endsWith('\x1b[201~\r')) return;
  const prompt = plain(typed);
  typed = '';
  process.stdout.write('\nWorking.\n');
  await work(prompt);
  process.stdout.write('agent> ');
});
