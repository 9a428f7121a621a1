// A process that opens a SQLite store with the sample steps, and prints the job "a". It kills itself
// before statement number KILL_AT.
import { openSqliteStore } from '../../store/sqlite.ts';
import { SqliteFile } from '../../store/sqlite-file.ts';
import { SAMPLE_STEPS } from './sample-steps.ts';

let statements = 0;
for (const method of ['exec', 'run']) {
  const real = SqliteFile.prototype[method];
  SqliteFile.prototype[method] = function (...args) {
    if (++statements === Number(process.env.KILL_AT)) process.kill(process.pid, 'SIGKILL');
    return real.apply(this, args);
  };
}
const store = openSqliteStore(process.argv[2], SAMPLE_STEPS);
void store.get('job', ['a']).then(([job]) => console.log(JSON.stringify(job)));
