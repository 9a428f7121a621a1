import { join } from 'node:path';
import type { Logger } from 'pino';
import { newId } from '../client/ids.ts';
import { Requests } from '../client/requests.ts';
import { homeOf, type MeshOptions } from '../client/settings.ts';
import { Collector } from '../client/spool/collector.ts';
import type { Connection } from '../client/transport/connection.ts';
import { encode } from '../protocol/basics.ts';
import { inspectSchema, type Observation, type Order, orderSchema } from '../protocol/bridge.ts';
import { messageOf } from '../protocol/errors.ts';
import { decode } from '../protocol/messages.ts';
import { queryEnvelopeSchema } from '../protocol/queries.ts';
import { Wakeup } from '../protocol/wakeup.ts';
import { type BridgeConnection, connectBridge } from './connection.ts';
import type { Duty, DutyNews, DutyParts } from './duty.ts';
import { Orders } from './orders.ts';
import { inspect } from './panes/inspection.ts';
import { LivenessBoard } from './panes/liveness.ts';
import { Markers } from './panes/markers.ts';
import type { Multiplexer } from './panes/multiplexer.ts';
import { Panes } from './panes/panes.ts';
import type { Readers } from './panes/reading.ts';
import { Typist } from './panes/typist.ts';

const BUSY_TICK_MS = 250;
const QUIET_TICK_MS = 500;
/** Each look costs more with each pane, but a change is still to be seen within a second. */
const TICK_MS_PER_PANE = 4;
const LONGEST_TICK_MS = 700;
/** Someone else's broker may drop what it has acknowledged, so there all is said again this often. */
const REPEAT_MS = 30_000;
const BATCH_BYTES = 256 * 1024;

export interface BridgeOptions {
  readonly name: string;
  readonly mesh: MeshOptions;
  readonly multiplexers: readonly Multiplexer[];
  /** Asked on every tick, so that it can follow changes to profiles. */
  readonly readers: () => Readers;
  /** How an agent on this host starts jobwire. */
  readonly argv: readonly string[];
  /** S7: it may start agents and run commands. */
  readonly starts?: boolean;
  readonly duties: (parts: DutyParts) => Required<Duty>;
  readonly log: Logger;
}

/** Looks at the panes, collects the spools, and tells the registry, a few times a second. */
export class Bridge {
  /** Resolves after `stop`. Rejects if another bridge takes its name. */
  readonly finished: Promise<void>;
  private readonly connection: Connection;
  private readonly panes: Panes;
  private readonly collector: Collector;
  private readonly orders: Orders;
  private readonly typist: Typist;
  private readonly board: LivenessBoard;
  private readonly duties: Required<Duty>;
  private readonly wakeup = new Wakeup();
  /** Without a pane, it is for all of them. */
  private awaitingLook: { paneId?: string; resume(): void }[] = [];
  private readonly lookedFor = new WeakSet<Order>();
  private telling: Promise<void> | undefined;
  private repeatedAtMs = performance.now();
  private stopping = false;

  private constructor(
    private readonly options: BridgeOptions,
    private readonly run: string,
    markers: Markers,
    private readonly link: BridgeConnection,
  ) {
    const { connection } = link;
    this.connection = connection;
    this.panes = new Panes(options.multiplexers, (pane) => this.duties.startedIn(pane));
    const requests = new Requests(connection);
    this.collector = new Collector(connection);
    this.orders = new Orders(this.collector, markers, options.log);
    this.board = new LivenessBoard(options.name);
    this.typist = new Typist({
      run,
      markers,
      requests,
      mesh: { argv: options.argv, url: connection.address.url, prefix: connection.topics.prefix },
      lookAgain: async (paneId) => {
        await this.nextLook(paneId);
        const finding = this.panes.find(paneId);
        return 'watch' in finding ? finding : undefined;
      },
    });
    const { panes, collector } = this;
    const lent = { name: options.name, connection, requests, collector, panes };
    const lookAgain = (paneId?: string): Promise<void> => this.nextLook(paneId);
    this.duties = options.duties({ ...lent, lookAgain, wake: () => this.wakeup.ring() });
    connection.onReconnect(() => {
      this.orders.reconnected();
      this.repeatAll();
    });
    this.finished = this.loop();
  }

  static async start(options: BridgeOptions): Promise<Bridge> {
    const { name, mesh } = options;
    const run = newId();
    const link = await connectBridge(mesh, name, run, options.starts ?? false);
    const markers = new Markers(join(homeOf(mesh), 'bridges', name), run);
    const bridge = new Bridge(options, run, markers, link);
    const { connection } = link;
    const { topics } = connection;
    const secondName = (topic: string): string => topics.parse(topic)?.names[1] ?? '';
    await connection.subscribe(topics.of('order', name), (topic, payload) =>
      bridge.takeOrder(secondName(topic), payload),
    );
    await connection.subscribe(
      topics.of('inspect', name),
      (topic, payload) => void bridge.inspect(secondName(topic), payload),
    );
    return bridge;
  }

  /** Finishes what it is typing first. */
  async stop(): Promise<void> {
    this.stopping = true;
    this.wakeup.ring();
    await this.finished.catch(() => undefined);
  }

  private async loop(): Promise<void> {
    const { replaced } = this.link;
    const isTyping = (): boolean =>
      this.connection.isReady && this.orders.active().some((one) => one.task);
    while (!(this.stopping || replaced.aborted) || isTyping()) {
      await this.tick().catch((error: unknown) =>
        this.options.log.error({ err: error }, 'a look failed'),
      );
      const leastMs =
        this.orders.active().length > 0 || this.duties.isPressing ? BUSY_TICK_MS : QUIET_TICK_MS;
      const scaledMs = Math.min(LONGEST_TICK_MS, this.panes.size * TICK_MS_PER_PANE);
      await this.wakeup.sleep(Math.max(leastMs, scaledMs));
    }
    await this.duties.stop();
    await this.panes.close();
    await this.link.close();
    replaced.throwIfAborted();
  }

  private async tick(): Promise<void> {
    const work = this.orders.active().map((job) => ({ job, order: job.order, idle: !job.task }));
    const owners = new Map<string, Order>();
    for (const { order } of work)
      if (order.task === 'watch' && order.pane) owners.set(order.pane, order);
    const awaiting = this.awaitingLook.splice(0);
    const readers = this.options.readers();
    const pressing = work.flatMap(({ order }) => (this.needsFreshLook(order) ? order : []));
    const freshIds = [
      ...awaiting.flatMap(({ paneId }) => paneId ?? [...owners.keys()]),
      ...pressing.flatMap(({ pane }) => pane ?? []),
    ];
    const routine = awaiting.length === 0 && pressing.length === 0 && !this.duties.isPressing;
    try {
      await this.panes.look(owners, readers, routine ? null : new Set(freshIds));
    } catch (error) {
      this.awaitingLook.push(...awaiting);
      throw error;
    }
    for (const { resume } of awaiting) resume();
    if (!this.connection.isReady || this.telling || this.stopping) return;

    if (this.connection.isForeign && performance.now() - this.repeatedAtMs > REPEAT_MS)
      this.repeatAll();
    for (const { order } of work) this.lookedFor.add(order);
    const wake = (): void => this.wakeup.ring();
    const around = { panes: this.panes, readers, typist: this.typist, wake };
    // A look that began while a job was being typed may show the pane from before the keys.
    const settled = work.filter(({ idle }) => idle);
    // J6: silence from a started agent proves nothing to a bridge that has not taken it up.
    const seen = settled.flatMap(({ job, order }) =>
      order.launch && this.duties.isWaiting ? [] : job.observe(order, around),
    );
    const { items, standing = [] } = this.duties.carryOut(work.map(({ order }) => order));
    // Not awaited: a slow broker must not hold up the looks that typing waits for.
    this.telling = this.tell({ items: [...seen, ...items], standing }, owners)
      .catch((error: unknown) => {
        this.options.log.warn({ cause: messageOf(error) }, 'could not reach the mesh');
        this.repeatAll();
      })
      .finally(() => {
        this.telling = undefined;
      });
  }

  /** J6, D3, D5: all but a job that is simply under way, in a pane where its agent was last seen. */
  private needsFreshLook(order: Order): boolean {
    if (order.task === 'collect') return false;
    if (order.pane === null || order.probe || order.typing || order.unconfirmed) return true;
    if (order.status !== 'running' && order.status !== 'blocked') return true;
    const finding = this.panes.find(order.pane);
    const hasAgent = 'watch' in finding && finding.watch.pane.foreground === 'program';
    return !hasAgent || !this.lookedFor.has(order);
  }

  private async tell(
    { items: seen, standing }: Required<DutyNews>,
    owners: ReadonlyMap<string, Order>,
  ): Promise<void> {
    const connection = this.connection;
    const { topics } = connection;
    const due = this.board.due(this.panes, owners, Date.now());
    // J6: whatever an agent wrote before this look is in the journal before the look is.
    await this.collector.collect();
    const topic = topics.of('observations', this.options.name);
    await Promise.all([
      ...batchesOf(seen).map((items) =>
        connection.publish(topic, encode({ run: this.run, items })),
      ),
      standing.length > 0 &&
        connection.publish(topic, encode({ run: this.run, items: [], standing })),
      ...[...due].map(([id, liveness]) =>
        connection.publish(topics.of('liveness', id), liveness ? encode(liveness) : '', true),
      ),
    ]);
  }

  private repeatAll(): void {
    this.repeatedAtMs = performance.now();
    for (const job of this.orders.active()) job.repeatAll();
    this.duties.repeatAll();
    this.board.repeatAll();
  }

  private nextLook(paneId?: string): Promise<void> {
    this.wakeup.ring();
    return new Promise((resume) => this.awaitingLook.push({ paneId, resume }));
  }

  private takeOrder(jobId: string, payload: Buffer): void {
    if (payload.length === 0) {
      this.orders.drop(jobId);
      return;
    }
    const order = decode(orderSchema, payload);
    if ('problem' in order)
      this.options.log.error({ job_id: jobId, ...order.problem }, 'unreadable order');
    else if (this.orders.take(order.value)) this.wakeup.ring();
  }

  private async inspect(client: string, payload: Buffer): Promise<void> {
    const request = decode(queryEnvelopeSchema.extend({ body: inspectSchema }), payload);
    if ('problem' in request) return;
    const { request_id, body } = request.value;
    await this.nextLook();
    const finding = this.panes.resolve(body.target);
    // The client asks again in a second.
    if ('result' in finding && finding.result === 'unsure') return;
    const answer = inspect(finding, body.agent, this.options.readers());
    const topic = this.connection.topics.of('reply', client);
    await this.connection.publish(topic, encode({ request_id, ...answer })).catch(() => undefined);
  }
}

function batchesOf(seen: readonly Observation[]): Observation[][] {
  const batches: Observation[][] = [];
  let bytes = Infinity;
  for (const observation of seen) {
    if (bytes > BATCH_BYTES) {
      batches.push([]);
      bytes = 0;
    }
    batches.at(-1)?.push(observation);
    bytes += Buffer.byteLength(JSON.stringify(observation));
  }
  return batches;
}
