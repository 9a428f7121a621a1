import { pino } from 'pino';
import { expect, onTestFinished, vi } from 'vitest';
import { createHerdr, type HerdrOptions } from '../../agents-bridge/panes/herdr/index.ts';
import type { Lookup, Multiplexer, Sight } from '../../agents-bridge/panes/multiplexer.ts';
import { type DoubleOptions, startHerdrDouble } from './double.ts';

export const until = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 10_000, interval: 15 });

export function paneIn(lookup: Lookup) {
  if (lookup.result !== 'found') throw new Error(`${lookup.result}: ${lookup.why}`);
  return lookup.pane;
}

export const look = (adapter: Multiplexer, ...freshIds: string[]) =>
  adapter.look(new Set(freshIds));

export const lookUntil = <T>(adapter: Multiplexer, check: (sight: Sight) => T, ...ids: string[]) =>
  until(async () => check(await look(adapter, ...ids)));

/** A double and an adapter on it. The test fails if a line between them breaks herdr's schema. */
export async function rig(options: DoubleOptions, timing: HerdrOptions['timing'] = {}) {
  const herdr = await startHerdrDouble(options);
  const logged: string[] = [];
  const log = pino({}, { write: (line) => void logged.push(JSON.parse(line).msg) });
  const adapters: Multiplexer[] = [];
  const newAdapter = () => {
    // Long limits, so that a loaded machine does not pass for a frozen herdr.
    const patient = { lookMs: 10_000, callMs: 10_000, promptWaitMs: 5000, ...timing };
    const adapter = createHerdr({ socketPath: herdr.socketPath, log, timing: patient });
    adapters.push(adapter);
    return adapter;
  };
  onTestFinished(async () => {
    await herdr.dispose();
    await Promise.all(adapters.map((adapter) => adapter.close()));
    expect(herdr.violations).toEqual([]);
  });
  const calls = (method: string) => herdr.requests.filter((request) => request.method === method);
  return { herdr, adapter: newAdapter(), newAdapter, logged, calls };
}

/** The same, with an idle agent called `review` that the adapter has seen. */
export async function rigWithAgent(options: DoubleOptions, timing?: HerdrOptions['timing']) {
  const parts = await rig(options, timing);
  const agent = parts.herdr.addPane({ name: 'review', screen: '❯\n' });
  const pane = await lookUntil(parts.adapter, (sight) => paneIn(sight.resolve('herdr:review')));
  return { ...parts, agent, pane };
}
