// An entry point: `watchdog RUN_ID GRACE_MS`. It prints a line when ready, reads `PID STARTED_AT`
// of the command, and ends the run's processes when its stdin closes. The kernel closes that for
// a runner that is killed, so every way of ending takes the same path.
import { createInterface } from 'node:readline';
import { Family } from './family.ts';
import { sweep } from './sweep.ts';

/** Looking now and then finds children that drop the mark, while their parents still live. */
const LOOK_INTERVAL_MS = process.platform === 'linux' ? 250 : 2000;

const [runId = '', graceMs] = process.argv.slice(-2);
if (!/^[0-9A-F]+$/.test(runId) || !(Number(graceMs) >= 0)) {
  process.stderr.write('This program is a part of `jobwire run`, which starts it by itself.\n');
  process.exit(64);
}

// Whatever ends the runner must leave this process the time to clean up after it.
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => {});
process.stdout.on('error', () => {});
process.chdir('/');

const family = new Family(runId, process.pid);
const looking = setInterval(() => family.update(), LOOK_INTERVAL_MS);

async function finish(): Promise<void> {
  clearInterval(looking);
  const survivors = await sweep(family, Number(graceMs));
  process.exit(survivors.length === 0 ? 0 : 1);
}

createInterface({ input: process.stdin })
  .on('line', (line) => {
    const [pid, startedAt] = line.split(' ');
    family.adopt(Number(pid), Number(startedAt));
  })
  // A runner that dies with our line unread resets the connection, which never gives `close`.
  .on('error', finish)
  .on('close', finish);
process.stdout.write('ready\n');
