import { on } from 'node:events';
import { createRequire } from 'node:module';
import { setImmediate } from 'node:timers/promises';
import { compileFunction } from 'node:vm';
import { parentPort, Worker, workerData } from 'node:worker_threads';

export function load(code) {
  const module = {};
  compileFunction(code, ['require', 'module'])(createRequire(import.meta.url), module);
  process.on('unhandledRejection', module.exports.blame);
  return module.exports;
}

/** The result of every `stride`th seed of a range. */
export async function* runSeeds({ runSeed }, { from, to, stride = 1, faults }, print) {
  // Stacks of expected errors would cost much of the time, and a replay has them.
  if (!print) Error.stackTraceLimit = 0;
  for (let seed = from; seed <= to; seed += stride) {
    const result = await runSeed(seed, print, faults);
    // Node tells of unhandled rejections only when it gets a turn.
    await setImmediate();
    yield { seed, ...result };
  }
}

/** The results come in the order of the seeds, so a run that is stopped leaves no gap. */
export async function* runInThreads(code, work, jobs) {
  const threads = Array.from({ length: jobs }, (_, at) => {
    const share = { ...work, from: work.from + at, stride: jobs };
    return new Worker(new URL(import.meta.url), { workerData: { code, share } });
  });
  const messages = threads.map((thread) => on(thread, 'message'));
  try {
    for (let seed = work.from; seed <= work.to; seed++)
      yield (await messages[(seed - work.from) % jobs].next()).value[0];
  } finally {
    await Promise.all(threads.map((thread) => thread.terminate()));
  }
}

if (workerData?.code) {
  for await (const result of runSeeds(load(workerData.code), workerData.share))
    parentPort.postMessage(result);
}
