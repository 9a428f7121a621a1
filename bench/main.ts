import { availableParallelism, cpus } from 'node:os';
import { Argument, program } from 'commander';
import { wholeNumber } from '../cli/flags/common.ts';
import { duration } from '../cli/flags/durations.ts';
import { dashboard } from './dashboard.ts';
import { HEADER, lineOf, type Row, type Settings } from './figures.ts';
import { jobs } from './jobs.ts';
import { landing } from './landing.ts';
import { latency } from './latency.ts';
import { nights } from './night.ts';
import { openJobs } from './open-jobs.ts';
import { panes } from './panes.ts';
import { plans } from './plans.ts';
import { reports } from './reports.ts';
import { reservations } from './reservations.ts';
import { restart } from './restart.ts';
import { Rig } from './rig.ts';
import { soak } from './soak.ts';
import { startUp } from './start-up.ts';
import { starting } from './starting.ts';

const BENCHMARKS: Record<string, (rig: Rig, settings: Settings) => Promise<Row[]>> = {
  reports,
  jobs,
  latency,
  'start-up': startUp,
  panes,
  starting,
  landing,
  plans,
  night: nights,
  reservations,
  dashboard,
  'open-jobs': openJobs,
  restart,
  soak,
};

program
  .name('npm run bench --')
  .addArgument(
    new Argument('[name...]', 'what to run (default: all)').choices(Object.keys(BENCHMARKS)),
  )
  .option('--rounds <number>', 'how many a median is taken of', wholeNumber, 5)
  .option('--soak <duration>', 'the length of the soak (default: 15m)', duration)
  .parse();
const { rounds, soak: soakMs = duration('15m') } = program.opts();

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}\n`);
console.log(HEADER);
for (const [name, run] of Object.entries(BENCHMARKS)) {
  if (program.args.length > 0 && !program.args.includes(name)) continue;
  const rig = new Rig();
  const rows = await run(rig, { rounds, soakMs }).finally(() => rig.dispose());
  for (const row of rows) console.log(lineOf(row));
}
