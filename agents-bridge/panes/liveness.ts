import { createHash } from 'node:crypto';
import type { Condition, Liveness, Order } from '../../protocol/bridge.ts';
import type { Pane } from './multiplexer.ts';
import type { PaneWatch } from './pane-watch.ts';
import type { Panes } from './panes.ts';

const VALID_MS = 60_000;
const REFRESH_MS = 20_000;
const CLEAR_GONE_MS = 60_000;

const STATUS: Record<Condition, Liveness['status']> = {
  ready: 'idle',
  draft: 'idle',
  busy: 'working',
  dialog: 'blocked',
  usage_limit: 'blocked',
  viewer: 'unknown',
  unknown: 'unknown',
  obstructed: 'unknown',
  shell: 'gone',
  gone: 'gone',
};

type Gist = Omit<Liveness, 'observed_at' | 'expires_at'>;

function evidenceOf(watch: PaneWatch): string {
  if (watch.activity === 'busy') return watch.life;
  return watch.condition === 'ready' && !watch.reader.seesComposer
    ? 'still_screen'
    : watch.condition;
}

/** Says which liveness messages are due: on a change, and again before they expire. */
export class LivenessBoard {
  private readonly posted = new Map<string, { gist: Gist; text: string; atMs: number }>();

  constructor(private readonly bridge: string) {}

  /** The broker may have lost them. */
  repeatAll(): void {
    for (const posted of this.posted.values()) posted.text = '';
  }

  /** Null clears the agent's topic. */
  due(
    panes: Panes,
    owners: ReadonlyMap<string, Order>,
    nowMs: number,
  ): Map<string, Liveness | null> {
    const gists = new Map<string, Gist>();
    for (const { watch } of panes.all()) {
      const { id, foreground } = watch.pane;
      if (foreground === 'program') gists.set(id, this.gistOf(watch, owners.get(id)));
    }
    for (const [id, { gist }] of this.posted) {
      if (gists.has(id)) continue;
      const finding = panes.find(id);
      const unsure = 'result' in finding && finding.result === 'unsure';
      const evidence =
        'watch' in finding ? finding.watch.condition : unsure ? 'unreadable' : 'gone';
      gists.set(id, { ...gist, status: unsure ? 'unknown' : 'gone', ready: false, evidence });
    }
    const due = new Map<string, Liveness | null>();
    for (const [id, gist] of gists) {
      const posted = this.posted.get(id);
      const text = JSON.stringify(gist);
      const ageMs = text === posted?.text ? Math.abs(nowMs - posted.atMs) : Infinity;
      if (ageMs < (gist.status === 'gone' ? CLEAR_GONE_MS : REFRESH_MS)) continue;
      if (gist.status === 'gone' && ageMs !== Infinity) {
        this.posted.delete(id);
        due.set(gist.agent_id, null);
        continue;
      }
      this.posted.set(id, { gist, text, atMs: nowMs });
      const observed_at = new Date(nowMs).toISOString();
      const expires_at = new Date(nowMs + VALID_MS).toISOString();
      due.set(gist.agent_id, { ...gist, observed_at, expires_at });
    }
    return due;
  }

  private agentIdOf({ id, target }: Pane): string {
    const digest = createHash('sha256').update(`${this.bridge} ${id}`).digest('hex').slice(0, 8);
    return `${target.replace(/[^\w.-]+/g, '-').slice(0, 50)}-${digest}`;
  }

  private gistOf(watch: PaneWatch, owner: Order | undefined): Gist {
    const { id, target } = watch.pane;
    const isLimitOver = watch.condition === 'usage_limit' && watch.isTypeable(watch.hasLimitEnded);
    return {
      // A renamed pane keeps its topic.
      agent_id: this.posted.get(id)?.gist.agent_id ?? this.agentIdOf(watch.pane),
      target,
      pane: id,
      kind: watch.reader.kind,
      folder: watch.pane.folder,
      status: STATUS[watch.activity],
      ready: watch.condition === 'ready' || isLimitOver,
      evidence: evidenceOf(watch),
      job_id: owner?.job_id ?? null,
      bridge: this.bridge,
      standing: watch.started?.standing,
    };
  }
}
