import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { InvalidArgumentError, Option, program } from 'commander';
import { bundle } from './bundle.mjs';
import { PLANTS } from './plants.mjs';
import { addTo, runSeeds } from './seeds.mjs';

const FAILURES_SHOWN = 20;
/** So many seeds are enough to reach every fault, outcome and move. */
const THOROUGH = 1000;

function count(text) {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1.');
}

async function runInThreads(work, jobs) {
  const [summary, ...others] = await Promise.all(
    Array.from({ length: jobs }, async (_, at) => {
      const workerData = { ...work, from: work.from + at, stride: jobs };
      const worker = new Worker(new URL('seeds.mjs', import.meta.url), { workerData });
      return (await once(worker, 'message'))[0];
    }),
  );
  for (const other of others) {
    for (const part of ['totals', 'faults', 'outcomes']) addTo(summary[part], other[part]);
    summary.failures = summary.failures.concat(other.failures).sort((a, b) => a.seed - b.seed);
  }
  return summary;
}

function printCounts(title, counts) {
  console.log(title);
  for (const [name, times] of Object.entries(counts))
    console.log(`${String(times).padStart(10)}  ${name}`);
}

function printSummary({ totals, faults, outcomes, failures }) {
  printCounts('Faults', faults);
  printCounts('Outcomes', outcomes);
  const { user, system } = process.cpuUsage();
  const cpuMs = ((user + system) / 1000 / totals.seeds).toFixed(1);
  const seconds = (totals.simulatedMs / 1000 / totals.seeds).toFixed(1);
  const failed = new Set(failures.map(({ seed }) => seed)).size;
  console.log(
    `${totals.seeds} seeds, ${failed} failed. A seed took ${cpuMs} ms of CPU for ${seconds} simulated seconds.`,
  );
}

const { seeds, from, jobs, seed, plant, json } = program
  .name('npm run simulate --')
  .description('Runs the registry, the bridge and the clients under seeded faults.')
  .option('--seeds <count>', 'how many seeds to run', count, 1000)
  .option('--from <seed>', 'the first seed', count, 1)
  .option('--jobs <count>', 'how many threads to use', count, 1)
  .addOption(
    new Option('--seed <seed>', 'replay one seed, with its trace')
      .argParser(count)
      .conflicts(['seeds', 'from', 'jobs', 'json']),
  )
  .addOption(
    new Option('--plant <bug>', 'plant a bug, and stop when it is caught').choices(
      Object.keys(PLANTS),
    ),
  )
  .option('--json', 'print the summary as JSON')
  .parse()
  .opts();

// A trace is often piped into head.
process.stdout.on('error', () => process.exit(1));

const range = seed ? { from: seed, to: seed } : { from, to: from + seeds - 1 };
const work = {
  ...range,
  stride: 1,
  code: await bundle(PLANTS[plant]),
  plant: PLANTS[plant],
};
const summary = await (jobs > 1 ? runInThreads(work, jobs) : runSeeds(work, seed && console.log));
for (const failure of summary.failures)
  failure.replay = `npm run simulate -- --seed ${failure.seed}${plant ? ` --plant ${plant}` : ''}`;

if (json) console.log(JSON.stringify(summary));
else if (!seed) printSummary(summary);
for (const failure of json ? [] : summary.failures.slice(0, FAILURES_SHOWN))
  console.log(
    `Seed ${failure.seed} breaks ${failure.checker}: ${failure.message}\n  ${failure.replay}`,
  );
const counts = Object.entries({ ...summary.faults, ...summary.outcomes });
const isThorough = !plant && summary.totals.seeds >= THOROUGH;
const unreached = counts.filter(([, times]) => times === 0 && isThorough);
for (const [name] of json ? [] : unreached) console.log(`No seed reached "${name}".`);
process.exitCode = summary.failures.length + unreached.length > 0 ? 1 : 0;
