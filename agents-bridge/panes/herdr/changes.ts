import type { Socket } from 'node:net';
import { requestLine, send } from './wire.ts';

const RESUBSCRIBE_AFTER_MS = 1000;

/** Closing a tab or a workspace emits nothing for the panes in it. */
const LAYOUT_EVENTS = [
  'pane.created',
  'pane.updated',
  'pane.closed',
  'pane.exited',
  'pane.moved',
  'pane.agent_detected',
  'tab.closed',
  'workspace.closed',
].map((type) => ({ type }));

/**
 * One subscription. Events may be replayed, reordered or lost, so none is parsed: the
 * acknowledgement, an event, `events_lost` and the end of the stream all mean "read again".
 */
class Stream {
  private socket: Socket | null = null;
  private line = '';
  private openedAtMs = Number.NEGATIVE_INFINITY;

  follow(socketPath: string, subscriptions: readonly object[], onChange: () => void): void {
    const line = requestLine('events.subscribe', { subscriptions });
    const tooSoon = performance.now() - this.openedAtMs < RESUBSCRIBE_AFTER_MS;
    if (line === this.line && (this.socket || tooSoon)) return;
    this.close();
    this.line = line;
    if (subscriptions.length === 0) return;
    this.openedAtMs = performance.now();
    const socket = send(socketPath, line);
    this.socket = socket;
    socket.on('data', onChange).on('error', onChange);
    socket.on('close', () => {
      if (this.socket !== socket) return;
      this.socket = null;
      onChange();
    });
  }

  close(): void {
    this.socket?.destroy();
    this.socket = null;
  }
}

/** Tells whether herdr has announced a change. */
export class Changes {
  // Two streams, since the status set changes often and 0.8.2 replays layout events to a new one.
  private readonly layout = new Stream();
  private readonly statuses = new Stream();
  private raised = false;

  readonly raise = (): void => {
    this.raised = true;
  };

  /** Call before reading, so that an event during the read causes another. */
  take(): boolean {
    const raised = this.raised;
    this.raised = false;
    return raised;
  }

  /** Opens whichever subscription is missing or out of date. */
  follow(socketPath: string, agentPaneIds: readonly string[]): void {
    this.layout.follow(socketPath, LAYOUT_EVENTS, this.raise);
    const statuses = agentPaneIds
      .toSorted()
      .map((paneId) => ({ type: 'pane.agent_status_changed', pane_id: paneId }));
    this.statuses.follow(socketPath, statuses, this.raise);
  }

  close(): void {
    this.layout.close();
    this.statuses.close();
  }
}
