import { InvalidArgumentError, Option, program } from 'commander';
import { bundle } from './bundle.mjs';
import { PLANTS } from './plants.mjs';
import { load, runInThreads, runSeeds } from './seeds.mjs';

const FAILURES_SHOWN = 20;
const PROGRESS_EVERY = 10_000;
/** So many seeds are enough to reach every fault, outcome and move. */
const THOROUGH = 1000;

function count(text) {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1.');
}

function zeros(names) {
  return Object.fromEntries(names.map((name) => [name, 0]));
}

function addTo(sums, more) {
  for (const name of Object.keys(sums)) sums[name] += more[name] ?? 0;
}

function progressOf({ totals, failures }) {
  return `${totals.seeds} seeds, ${new Set(failures.map(({ seed }) => seed)).size} failed.`;
}

function printCounts(title, counts) {
  console.log(title);
  for (const [name, times] of Object.entries(counts))
    console.log(`${String(times).padStart(10)}  ${name}`);
}

function printSummary(summary) {
  const { totals, faults, outcomes } = summary;
  printCounts('Faults', faults);
  printCounts('Outcomes', outcomes);
  const { user, system } = process.cpuUsage();
  if (totals.seeds === 0) return console.log('None of these seeds has that feature.');
  const cpuMs = ((user + system) / 1000 / totals.seeds).toFixed(1);
  const seconds = (totals.simulatedMs / 1000 / totals.seeds).toFixed(1);
  console.log(
    `${progressOf(summary)} A seed took ${cpuMs} ms of CPU for ${seconds} simulated seconds.`,
  );
}

const { seeds, from, jobs, feature, seed, plant, json } = program
  .name('npm run simulate --')
  .description('Runs the registry, the bridge and the clients under seeded faults.')
  .option('--seeds <count>', 'how many seeds to run', count, 1000)
  .option('--from <seed>', 'the first seed', count, 1)
  .option('--jobs <count>', 'how many threads to use', count, 1)
  .option('--feature <name>', 'of those seeds, run only the ones that have this feature')
  .addOption(
    new Option('--seed <seed>', 'replay one seed, with its trace')
      .argParser(count)
      .conflicts(['seeds', 'from', 'jobs', 'feature', 'json']),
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
const work = { ...range, feature, faults: PLANTS[plant]?.faults };
const code = await bundle(PLANTS[plant]);
const simulation = load(code);
if (feature && !simulation.FEATURES.includes(feature))
  program.error(
    `There is no feature "${feature}". Give one of: ${simulation.FEATURES.join(', ')}.`,
  );
const summary = {
  totals: zeros(['seeds', 'simulatedMs', 'fingerprint']),
  faults: zeros(simulation.FAULTS),
  outcomes: zeros(simulation.OUTCOMES),
  failures: [],
};

function record(result) {
  addTo(summary.totals, { ...result, seeds: 1 });
  addTo(summary.faults, result.counts);
  addTo(summary.outcomes, result.counts);
  for (const [checker, message] of result.violations) {
    const replay = `npm run simulate -- --seed ${result.seed}${plant ? ` --plant ${plant}` : ''}`;
    summary.failures.push({ seed: result.seed, checker, message, replay });
    if (!json && summary.failures.length <= FAILURES_SHOWN)
      console.log(`Seed ${result.seed} breaks ${checker}: ${message}\n  ${replay}`);
  }
  if (summary.totals.seeds % PROGRESS_EVERY === 0) console.error(progressOf(summary));
}

let isStopped = false;
process.on('SIGINT', () => {
  isStopped = true;
});
if (!seed) console.error(`Running seeds ${range.from} to ${range.to}. Ctrl-C stops and sums up.`);
const results =
  jobs > 1 ? runInThreads(code, work, jobs) : runSeeds(simulation, work, seed && console.log);
let next = range.from;
for await (const result of results) {
  record(result);
  next = result.seed + 1;
  if (isStopped || result.violations.has(PLANTS[plant]?.checker)) break;
}

if (json) console.log(JSON.stringify(summary));
else if (!seed) printSummary(summary);
const counts = Object.entries({ ...summary.faults, ...summary.outcomes });
const isThorough = !plant && summary.totals.seeds >= THOROUGH;
const unreached = counts.filter(([, times]) => times === 0 && isThorough);
for (const [name] of json ? [] : unreached) console.log(`No seed reached "${name}".`);
const isCutShort = isStopped && next <= range.to;
const rest = `--from ${next} --seeds ${range.to - next + 1}${feature ? ` --feature ${feature}` : ''}`;
if (isCutShort) console.error(`Stopped. Carry on with ${rest}.`);
process.exitCode = isCutShort || summary.failures.length + unreached.length > 0 ? 1 : 0;
