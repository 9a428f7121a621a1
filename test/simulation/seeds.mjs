import { on } from 'node:events';
import { createRequire } from 'node:module';
import { setImmediate } from 'node:timers/promises';
import { compileFunction } from 'node:vm';
import { parentPort, Worker, workerData } from 'node:worker_threads';

/** A thread's last message. */
const END = 'end';

export function load(code) {
  const module = {};
  compileFunction(code, ['require', 'module'])(createRequire(import.meta.url), module);
  process.on('unhandledRejection', module.exports.blame);
  return module.exports;
}

/** The seeds of a range that have the feature, or one thread's share of them. */
function* seedsOf({ featuresOf }, { from, to, feature, thread = 0, jobs = 1 }) {
  let found = 0;
  for (let seed = from; seed <= to; seed++) {
    if (feature && !featuresOf(seed).has(feature)) continue;
    if (found++ % jobs === thread) yield seed;
  }
}

export async function* runSeeds(simulation, work, print) {
  // Stacks of expected errors would cost much of the time, and a replay has them.
  if (!print) Error.stackTraceLimit = 0;
  for (const seed of seedsOf(simulation, work)) {
    const result = await simulation.runSeed(seed, print, work.faults);
    // Node tells of unhandled rejections only when it gets a turn.
    await setImmediate();
    yield { seed, ...result };
  }
}

/** The results come in the order of the seeds, so a run that is stopped leaves no gap. */
export async function* runInThreads(code, work, jobs) {
  const threads = Array.from({ length: jobs }, (_, thread) => {
    const share = { ...work, thread, jobs };
    return new Worker(new URL(import.meta.url), { workerData: { code, share } });
  });
  const messages = threads.map((thread) => on(thread, 'message'));
  try {
    for (let turn = 0; ; turn++) {
      const [result] = (await messages[turn % jobs].next()).value;
      if (result === END) return;
      yield result;
    }
  } finally {
    await Promise.all(threads.map((thread) => thread.terminate()));
  }
}

if (workerData?.code) {
  for await (const result of runSeeds(load(workerData.code), workerData.share))
    parentPort.postMessage(result);
  parentPort.postMessage(END);
}
