import { okResult } from './records.ts';
import type { Survey } from './survey.ts';
import type { Terminal } from './terminal.ts';
import { call } from './wire.ts';

const RETRY_AFTER_MS = 1000;
const RENEWALS_PER_TTL = 3;

interface Shown {
  /** The label that was last sent, as JSON. */
  readonly sent: string;
  renewAtMs: number;
  /** Labels travel on separate connections, so only one at a time keeps them in order. */
  sending: Promise<void> | null;
}

const CLEAR = { tokens: { job: null }, clear_display_agent: true };

/** Shows jobs in herdr's sidebar, with a TTL so that a killed bridge leaves none behind. */
export class Sidebar {
  // A handoff drops the labels and makes new terminals, so they are sent again.
  private readonly shown = new WeakMap<Terminal, Shown>();

  constructor(private readonly survey: Survey) {}

  show(terminal: Terminal, label: string | null): void {
    const last = this.shown.get(terminal);
    if (last?.sending || this.survey.failure || (label === null && !last)) return;
    const { socketPath, timing } = this.survey;
    const { name, agent, pane_id } = terminal.record;
    // The default layout shows `display_agent` in place of the name, so the name leads it.
    const display = [name ?? agent, label].filter(Boolean).join(' · ');
    const fields =
      label === null
        ? CLEAR
        : { tokens: { job: label }, display_agent: display, ttl_ms: timing.labelTtlMs };
    const sent = JSON.stringify(fields);
    const nowMs = performance.now();
    if (last?.sent === sent && nowMs < last.renewAtMs) return;
    const params = { pane_id, source: 'jobwire', ...fields };
    const request = { method: 'pane.report_metadata', params, result: okResult };
    const shown: Shown = { sent, renewAtMs: nowMs + RETRY_AFTER_MS, sending: null };
    this.shown.set(terminal, shown);
    shown.sending = call(socketPath, request, timing.callMs).then((answer) => {
      shown.sending = null;
      if (answer.kind !== 'ok') return;
      if (label === null) this.shown.delete(terminal);
      else shown.renewAtMs = nowMs + timing.labelTtlMs / RENEWALS_PER_TTL;
    });
  }

  async clear(): Promise<void> {
    const cleared = [...this.survey.terminals.values()].map(async (terminal) => {
      await this.shown.get(terminal)?.sending;
      this.show(terminal, null);
      await this.shown.get(terminal)?.sending;
    });
    await Promise.all(cleared);
  }
}
