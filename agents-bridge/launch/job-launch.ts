import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { parseJson } from '../../protocol/basics.ts';
import type { Order, OrderedJob, Seen } from '../../protocol/bridge.ts';
import { orUndefined } from '../../protocol/errors.ts';
import { type Beat, beatSchema } from '../../protocol/runs.ts';
import type { Launch } from './launch.ts';

/** An agent reports before its turn is over, and saves its conversation only then. */
const TURN_END_MS = 10_000;
/** Above the longest beat. */
const READ_BYTES = 1024 * 1024;

export type LaunchId = Required<OrderedJob> & { readonly number: number };
type Ordered = NonNullable<Order['launch']>;

/** What the registry is told of a job's launch. */
export class JobLaunch {
  /** When the registry was last asked whether it is still wanted, though no order names it. */
  askedAtMs: number = performance.now();
  isWithdrawn = false;
  private told = '';
  private beatsRead = 0;
  /** Where the last beats began. Those before them have been acknowledged. */
  private lastBeatsAt = 0;
  private dismissedAtMs: number | undefined;

  constructor(
    readonly id: LaunchId,
    readonly launch: Launch,
    /** Ends the collecting of its runner's result. */
    readonly unwatch: () => void,
  ) {}

  repeatAll(): void {
    this.told = '';
    this.beatsRead = this.lastBeatsAt;
  }

  dismiss({ status }: Order): void {
    this.dismissedAtMs ??= performance.now();
    const isInTurn =
      status !== 'cancelled' &&
      status !== 'timed_out' &&
      this.launch.watch?.reading.state === 'busy';
    if (!isInTurn || performance.now() - this.dismissedAtMs > TURN_END_MS) this.launch.stop();
  }

  /** `maxAgents` is set while that limit holds it back. */
  news(order: Order, { up, wanted }: Ordered, maxAgents: number | null): Seen[] {
    const { launch } = this;
    const { number } = this.id;
    const { exit, watch } = launch;
    const pane = watch ? { id: watch.pane.id, target: watch.pane.target } : null;
    const isNewlyUp =
      !up && launch.isUp && (!exit || (launch.isHeadless && exit.how !== 'cannot_run'));
    const launched: Seen[] = isNewlyUp ? [{ kind: 'launched', launch: number, pane }] : [];
    const beats =
      launch.isHeadless && wanted
        ? this.newBeats().map((beat): Seen => ({ kind: 'beat', beat }))
        : [];
    const ending: Seen[] =
      exit && beats.length === 0 ? [{ kind: 'exited', launch: number, ...exit }] : [];
    const deferred: Seen[] =
      launch.needsStart && wanted
        ? [{ kind: 'deferred', launch: number, max_agents: maxAgents }]
        : [];
    const gist = [
      order.revision,
      launched.length,
      ending.length,
      deferred.length,
      deferred.length && maxAgents,
    ].join();
    const isNew = gist !== this.told;
    this.told = gist;
    return isNew ? [...launched, ...beats, ...ending, ...deferred] : beats;
  }

  private newBeats(): Beat[] {
    const bytes = orUndefined(() => {
      const file = openSync(this.launch.folder.pathOf('beats.jsonl'), 'r');
      try {
        const buffer = Buffer.alloc(Math.min(READ_BYTES, fstatSync(file).size - this.beatsRead));
        return buffer.subarray(0, readSync(file, buffer, { position: this.beatsRead }));
      } finally {
        closeSync(file);
      }
    });
    const lines = bytes?.subarray(0, bytes.lastIndexOf('\n') + 1) ?? '';
    if (lines.length > 0) this.lastBeatsAt = this.beatsRead;
    this.beatsRead += lines.length;
    return lines
      .toString()
      .split('\n')
      .flatMap((line) => beatSchema.safeParse(parseJson(line)).data ?? []);
  }
}
