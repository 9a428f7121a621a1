import { createRequire } from 'node:module';
import { setImmediate } from 'node:timers/promises';
import { compileFunction } from 'node:vm';
import { parentPort, workerData } from 'node:worker_threads';

export function load(code) {
  const module = {};
  compileFunction(code, ['require', 'module'])(createRequire(import.meta.url), module);
  process.on('unhandledRejection', module.exports.blame);
  return module.exports;
}

/** Runs every `stride`th seed of a range. It stops when a planted bug is caught. */
export async function runSeeds({ code, from, to, stride, plant }, print) {
  const { runSeed, FAULTS, OUTCOMES } = load(code);
  const zeros = (names) => Object.fromEntries(names.map((name) => [name, 0]));
  const totals = { seeds: 0, simulatedMs: 0, fingerprint: 0 };
  const summary = { totals, faults: zeros(FAULTS), outcomes: zeros(OUTCOMES), failures: [] };
  // Stacks of expected errors would cost much of the time, and a replay has them.
  if (!print) Error.stackTraceLimit = 0;
  for (let seed = from; seed <= to; seed += stride) {
    const { violations, counts, fingerprint, simulatedMs } = await runSeed(
      seed,
      print,
      plant?.faults,
    );
    // Node tells of unhandled rejections only when it gets a turn.
    await setImmediate();
    addTo(totals, { seeds: 1, simulatedMs, fingerprint });
    addTo(summary.faults, counts);
    addTo(summary.outcomes, counts);
    for (const [checker, message] of violations) summary.failures.push({ seed, checker, message });
    if (violations.has(plant?.checker)) break;
  }
  return summary;
}

export function addTo(sums, more) {
  for (const name of Object.keys(sums)) sums[name] += more[name] ?? 0;
}

if (workerData?.code) parentPort.postMessage(await runSeeds(workerData));
