import { hostname } from 'node:os';
import type { Inspection } from '../../protocol/bridge.ts';
import type { Answer } from '../../protocol/queries.ts';
import { PaneWatch, readerOf } from './pane-watch.ts';
import type { Finding } from './panes.ts';
import type { Readers } from './reading.ts';

/** What the bridge makes of a pane, or would if a job named `agent`. */
export function inspect(
  finding: Finding,
  agent: string | undefined,
  readers: Readers,
): Answer<Inspection> {
  if ('result' in finding) return { error: { code: 'UNKNOWN_TARGET', message: finding.why } };
  let { watch } = finding;
  if (agent !== undefined && (readerOf(agent, readers) !== watch.reader || watch.obstacle)) {
    if (!readerOf(agent, readers)) {
      const message = `No profile is called ${agent}. Use one of ${readers.kinds.join(', ')}.`;
      return { error: { code: 'BAD_USAGE', message } };
    }
    watch = new PaneWatch(watch.pane, 0);
    watch.update(watch.pane, agent, readers, 0);
  }
  const { pane, reader, reading, condition } = watch;
  return {
    result: {
      target: pane.target,
      pane: pane.id,
      kind: reader.kind,
      kind_why: watch.readerWhy,
      condition,
      why: watch.why,
      ready: condition === 'ready',
      composer: reading.composer,
      reset_at: watch.resetAtMs === null ? null : new Date(watch.resetAtMs).toISOString(),
      matches: reading.matches,
      attach: finding.multiplexer.attachCommand(pane),
      host: hostname(),
      screen: pane.screen,
      profile_problems: readers.problems,
    },
  };
}
