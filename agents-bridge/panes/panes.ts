import type { Order } from '../../protocol/bridge.ts';
import { Likelihood, type Lookup, type Multiplexer, type Pane, type Sight } from './multiplexer.ts';
import { PaneWatch } from './pane-watch.ts';
import type { Readers } from './reading.ts';

export interface Found {
  readonly watch: PaneWatch;
  readonly multiplexer: Multiplexer;
}

/** What is known of an agent that the bridge has started itself. */
export interface Started {
  readonly kind: string;
  /** Its name, if it is a standing agent. */
  readonly standing: string | undefined;
  readonly wasReady: boolean;
}

export type Finding = Found | Exclude<Lookup, { result: 'found' }>;

function schemeOf(targetOrId: string): string {
  return /^[a-z]*/.exec(targetOrId)?.[0] ?? '';
}

/** Every pane of every multiplexer, as of the last look. */
export class Panes {
  private readonly sights = new Map<string, { sight: Sight; multiplexer: Multiplexer }>();
  private found = new Map<string, Found>();
  /** With a job's pane that cannot be read just now, so that what it prints meanwhile counts (J6). */
  private readonly watches = new Map<string, PaneWatch>();
  private ownerIds = new Map<string, string>();

  constructor(
    private readonly multiplexers: readonly Multiplexer[],
    private readonly startedIn: (pane: Pane) => Started | undefined = () => undefined,
  ) {}

  /** `owners` are the orders of the jobs that hold a pane, by pane. `freshIds` is the multiplexers'. */
  async look(
    owners: ReadonlyMap<string, Order>,
    readers: Readers,
    freshIds?: ReadonlySet<string> | null,
  ): Promise<void> {
    const ownedIds = new Set(owners.keys());
    const seen = await Promise.all(
      this.multiplexers.map(async (multiplexer) => ({
        multiplexer,
        sight: await multiplexer.look(ownedIds, freshIds),
      })),
    );
    const nowMs = performance.now();
    const found = new Map<string, Found>();
    for (const { multiplexer, sight } of seen) {
      this.sights.set(multiplexer.scheme, { sight, multiplexer });
      for (const pane of sight.panes) {
        const owner = owners.get(pane.id);
        const watch = this.watches.get(pane.id) ?? new PaneWatch(pane, nowMs);
        this.watches.set(pane.id, watch);
        watch.started = this.startedIn(pane);
        watch.update(pane, owner?.agent ?? watch.started?.kind ?? null, readers, nowMs);
        if (!this.found.has(pane.id)) watch.disturb();
        // An agent reports before it has finished its turn, and may have been silent until then.
        if (this.ownerIds.has(pane.id) && this.ownerIds.get(pane.id) !== owner?.job_id) {
          watch.disturb();
        }
        found.set(pane.id, { watch, multiplexer });
        multiplexer.label?.(pane, owner ? `${owner.job_id} ${owner.status}` : null);
      }
    }
    this.found = found;
    for (const id of this.watches.keys())
      if (!found.has(id) && !owners.has(id)) this.watches.delete(id);
    this.ownerIds = new Map([...owners].map(([paneId, order]) => [paneId, order.job_id]));
  }

  get size(): number {
    return this.found.size;
  }

  all(): Iterable<Found> {
    return this.found.values();
  }

  find(paneId: string): Finding {
    return this.lookUp(paneId, (sight) => sight.find(paneId));
  }

  withProcess(pid: number): PaneWatch | undefined {
    return [...this.found.values()].find(({ watch }) => watch.pane.pid === pid)?.watch;
  }

  resolve(target: string): Finding {
    const rank = ({ id }: Pane): number => this.found.get(id)?.watch.likelihood ?? Likelihood.shell;
    return this.lookUp(target, (sight) => sight.resolve(target, rank));
  }

  async close(): Promise<void> {
    await Promise.all(this.multiplexers.map((multiplexer) => multiplexer.close()));
  }

  private lookUp(name: string, ask: (sight: Sight) => Lookup): Finding {
    const seen = this.sights.get(schemeOf(name));
    if (!seen) return { result: 'absent', why: `This bridge does not watch ${schemeOf(name)}.` };
    const lookup = ask(seen.sight);
    if (lookup.result !== 'found') return lookup;
    return this.found.get(lookup.pane.id) ?? { result: 'unsure', why: 'The pane was not read.' };
  }
}
