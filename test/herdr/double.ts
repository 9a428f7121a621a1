import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Connection } from './connection.ts';
import { EventRing } from './events.ts';
import { METHODS } from './methods.ts';
import { DoublePane, type Host, type PaneOptions } from './pane.ts';
import type { PromptScript } from './prompt.ts';
import { loadSchema, violationIn } from './schema.ts';

export type { BackingTerminal, DoublePane, PaneOptions } from './pane.ts';
export type { PromptScript } from './prompt.ts';
export { hasSchema } from './schema.ts';

export const VERSIONS = ['0.8.2', '0.9'] as const;
export type Version = (typeof VERSIONS)[number];

export interface DoubleOptions {
  version?: Version;
  /** By default a socket in a new temporary folder, which `dispose` removes. */
  socketPath?: string;
  /** False: `pane.process_info` gives no pid and no processes. */
  showsProcesses?: boolean;
}

export async function startHerdrDouble(options: DoubleOptions = {}) {
  const herdr = new HerdrDouble(options);
  await herdr.start();
  return herdr;
}

/** A stand-in for a herdr server, on a real Unix socket. It detects nothing: tests set each status. */
export class HerdrDouble implements Host {
  readonly socketPath: string;
  /** Lines in either direction that break herdr's schema. Assert that this stays empty. */
  readonly violations: string[] = [];
  /** Every well-formed request, whether or not it was carried out. */
  readonly requests: { method: string; params: any }[] = [];
  /** Every prompt, key and `pane.send_*` that reached a terminal. */
  readonly typed: { method: string; paneId: string; text?: string; keys?: string[] }[] = [];
  readonly scripts: PromptScript[] = [];
  readonly modern: boolean;
  readonly showsProcesses: boolean;
  panes: DoublePane[] = [];
  /** What a pane from `layout.apply` shows. Its command runs, but has no terminal here. */
  opened: PaneOptions = {};
  events: EventRing;
  /** No agent is recognised, as for a moment after a handoff. */
  undetected = false;
  private held: (() => void)[] | null = null;
  private muted = false;
  private seq = 0;
  private server: Server | null = null;
  private readonly sockets = new Set<Socket>();
  private readonly paneCounts = new Map<string, number>();
  private readonly folder: string | null;

  constructor(options: DoubleOptions) {
    this.folder = options.socketPath ? null : mkdtempSync(join(tmpdir(), 'herdr-'));
    this.socketPath = options.socketPath ?? join(this.folder ?? '', 'herdr.sock');
    this.modern = options.version === '0.9';
    this.showsProcesses = options.showsProcesses ?? true;
    this.events = new EventRing(this.modern);
  }

  /** Listens. Panes of an earlier run come back under their pane ids, with new terminal ids. */
  async start() {
    loadSchema();
    this.seq = 0;
    this.events = new EventRing(this.modern);
    for (const pane of this.panes) pane.restore();
    this.server = createServer((socket) => this.accept(socket)).listen(this.socketPath);
    await once(this.server, 'listening');
    chmodSync(this.socketPath, 0o600);
  }

  /** Stops as herdr does, which kills the panes' processes. */
  async stop() {
    await this.unplug();
    await Promise.all(this.panes.map((pane) => pane.kill()));
  }

  /** Closes the socket and leaves the processes alive: the first half of a handoff. */
  async unplug() {
    const server = this.server;
    this.server = null;
    this.held = null;
    for (const socket of this.sockets) socket.destroy();
    if (server) await new Promise((resolve) => server.close(resolve));
  }

  /** The same pane ids and resumed agents, in new processes. */
  async restart() {
    await this.stop();
    await this.start();
  }

  /** A new server takes over the processes. With `undetected`, agents are missing until `detect`. */
  async handoff({ undetected = false } = {}) {
    await this.unplug();
    this.undetected = undetected;
    await this.start();
  }

  detect() {
    this.undetected = false;
    for (const pane of this.agents) {
      this.emit('pane_agent_detected', { ...pane.ids, agent: pane.kind });
    }
  }

  async dispose() {
    await this.stop();
    if (this.folder) rmSync(this.folder, { recursive: true, force: true });
  }

  addPane(options: PaneOptions = {}) {
    const pane = new DoublePane(this, options);
    this.panes.push(pane);
    this.emit('pane_created', { pane: pane.info() });
    if (pane.kind) this.emit('pane_agent_detected', { ...pane.ids, agent: pane.kind });
    return pane;
  }

  /** Queues the outcome of one `agent.prompt`. */
  scriptPrompt(script: PromptScript) {
    this.scripts.push(script);
  }

  /** The events of `change` never arrive: silently in 0.8.2, with `events_lost` in 0.9. */
  loseEvents(change: () => void = () => {}) {
    this.muted = true;
    change();
    this.muted = false;
    this.events.overflow();
  }

  /** Holds every request but `ping`. They are carried out on `thaw`, even if the caller has left. */
  freeze() {
    this.held ??= [];
  }

  thaw() {
    const held = this.held ?? [];
    this.held = null;
    for (const serve of held) serve();
  }

  get frozen() {
    return this.held !== null;
  }

  get agents() {
    return this.undetected ? [] : this.panes.filter((pane) => pane.kind || pane.name);
  }

  nextSeq() {
    return ++this.seq;
  }

  nextPaneId(workspaceId: string) {
    const count = (this.paneCounts.get(workspaceId) ?? 0) + 1;
    this.paneCounts.set(workspaceId, count);
    return `${workspaceId}:p${count.toString(32).toUpperCase()}`;
  }

  emit(event: string, data: Record<string, unknown>) {
    if (!this.muted) this.events.emit(event, data);
  }

  remove(pane: DoublePane) {
    this.panes = this.panes.filter((other) => other !== pane);
  }

  private accept(socket: Socket) {
    this.sockets.add(socket);
    socket.on('close', () => this.sockets.delete(socket));
    const connection: Connection = new Connection(socket, this.violations, (line) =>
      this.receive(connection, line),
    );
  }

  private receive(connection: Connection, line: string) {
    const fail = (code: string) =>
      connection.fail(code, code === 'invalid_request' && !this.modern ? '' : connection.id);
    let request;
    try {
      request = JSON.parse(line);
    } catch {
      this.violations.push(`request is not JSON: ${line.slice(0, 300)}`);
      return fail('invalid_request');
    }
    const { id, method, params } = request ?? {};
    if (typeof id === 'string') connection.id = id;
    const handler = METHODS[method];
    const unserved =
      handler !== undefined && params ? null : `the double cannot serve ${line.slice(0, 300)}`;
    const violation = violationIn('request', request) ?? unserved;
    if (violation) this.violations.push(violation);
    if (violation || !handler) return fail('invalid_request');
    this.requests.push({ method, params });
    const serve = () => {
      const outcome = handler({ herdr: this, connection, method, params });
      if (typeof outcome === 'string') fail(outcome);
      else if (outcome) connection.reply(outcome);
    };
    if (this.held && method !== 'ping') this.held.push(serve);
    else serve();
  }
}
