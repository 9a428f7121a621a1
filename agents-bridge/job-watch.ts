import { issueToken } from '../client/spool/job-files.ts';
import { openSpool } from '../client/spool/spool.ts';
import {
  type Observation,
  type Order,
  observationsFor,
  type Seen,
  type Typing,
} from '../protocol/bridge.ts';
import { messageOf, orUndefined } from '../protocol/errors.ts';
import { isOpen } from '../protocol/statuses.ts';
import { StopWatch } from './hooks/stop-watch.ts';
import { GENERIC } from './panes/generic.ts';
import { type PaneWatch, readerOf } from './panes/pane-watch.ts';
import type { Finding, Found, Panes } from './panes/panes.ts';
import type { Readers } from './panes/reading.ts';
import type { Submission } from './panes/submission.ts';
import { type Attempted, isLimitOver, type Typist } from './panes/typist.ts';

const MAX_SCREEN_LENGTH = 32 * 1024;
/** A pane that keeps refusing text must not fill the history. */
const RETRY_MS = 1000;
/** A program that starts prints its banner, so only output that goes on for longer shows work. */
const BANNER_MS = 2000;
/** A new tmux server counts its panes, windows and sessions from 0 again. */
const TMUX_ID = /^tmux:(.*\/)?[%@$]\d+(:.*|\.\d+)?$/;

type Look = Extract<Seen, { kind: 'look' }>;

export interface Surroundings {
  readonly panes: Panes;
  readonly readers: Readers;
  readonly typist: Typist;
  /** There is something to tell the registry. */
  wake(): void;
}

/** The bridge's work on one job. It tells what it sees and decides no outcome. */
export class JobWatch {
  /** Typing that is under way. */
  task: Promise<void> | undefined;
  /** Every claim that this start has carried out for the job. */
  readonly used: Typing[] = [];
  readonly stops: StopWatch = new StopWatch();
  private done: { typing: number; attempted: Attempted } | undefined;
  private submission: Submission | undefined;
  private restUntilMs = 0;
  private issuedFor = '';
  private goneLooks = 0;
  /** The agent has been away, and has not been seen at work since. */
  private away: { busySinceMs: number | null } | undefined;
  private counts: { watch: PaneWatch; life: number; progress: number } | undefined;
  private told = { gist: '', screen: '', atMs: -Infinity };

  constructor(public order: Order) {}

  forgetAttempt(): void {
    this.submission = undefined;
    this.counts = undefined;
    this.goneLooks = 0;
    this.away = undefined;
  }

  /** The registry may have missed what was said before. */
  repeatAll(): void {
    this.issuedFor = '';
    this.told = { gist: '', screen: '', atMs: -Infinity };
  }

  /** `order` is the one that stood before the look began, so that the look is an answer to it. */
  observe(order: Order, around: Surroundings): Observation[] {
    return observationsFor(order, [...this.credential(order), ...this.see(order, around)]);
  }

  /** Before the look that earns the claim, so that the mesh knows the token before the agent does. */
  private credential({ needs_credential, workdir, job_id, attempt }: Order): Seen[] {
    const place = `${attempt} ${workdir}`;
    if (!needs_credential || workdir === null || this.issuedFor === place) return [];
    this.issuedFor = place;
    // If it fails the job has no spool either, which has been logged. It can report without a name.
    const issued = orUndefined(() => {
      // A worktree may have been made anew since the spool was opened.
      openSpool(workdir, job_id);
      return issueToken(workdir, job_id, attempt);
    });
    return issued ? [{ kind: 'credential', ...issued }] : [];
  }

  private see(order: Order, around: Surroundings): Seen[] {
    if (order.task === 'collect') return order.probe ? this.once(order, { kind: 'collected' }) : [];
    if (order.task === 'locate') return this.once(order, locate(order, around));
    if (this.task || order.pane === null) return [];
    const finding = around.panes.find(order.pane);
    if ('result' in finding && finding.result === 'unsure') return [];
    const found = 'watch' in finding ? finding : undefined;
    // An order that has come since the look began may have ended the watch.
    if (this.order.task === 'watch') this.stops.update(order, found?.watch);
    if (order.typing) return this.carryOut(order, order.typing, found, around);
    return [...(found ? this.followUp(order, found, around) : []), ...this.look(order, finding)];
  }

  private once(order: Order, seen: Seen | undefined): Seen[] {
    const gist = `${order.revision} ${seen?.kind}`;
    if (!seen || this.told.gist === gist) return [];
    this.told.gist = gist;
    return [seen];
  }

  private carryOut(
    order: Order,
    typing: Typing,
    found: Found | undefined,
    around: Surroundings,
  ): Seen[] {
    if (this.done?.typing === typing.id) {
      const { outcome, why } = this.done.attempted;
      return this.once(order, { kind: 'typed', typing: typing.id, outcome, why });
    }
    this.used.push(typing);
    this.task = around.typist
      .type(typing, found, () => this.order)
      .catch((error: unknown): Attempted => ({ outcome: 'unknown', why: messageOf(error) }))
      .then((attempted) => {
        this.done = { typing: typing.id, attempted };
        this.submission = attempted.submission;
        if (attempted.outcome === 'not_sent') this.restUntilMs = performance.now() + RETRY_MS;
        this.task = undefined;
        around.wake();
      });
    return [];
  }

  /** D4, D5: sees a pasted text out of the composer. */
  private followUp(order: Order, found: Found, { typist }: Surroundings): Seen[] {
    if (order.unconfirmed) this.submission ??= typist.resume(order, order.unconfirmed);
    const submission = this.submission;
    if (!submission) return [];
    if (submission.needsKey(found.watch) && isOpen(order.status) && !order.held) {
      this.task = submission.submit(found).finally(() => {
        this.task = undefined;
      });
    }
    const by = submission.confirmation(found.watch);
    if (by && order.unconfirmed) return [{ kind: 'confirmed', by }];
    // Whatever sits in the composer later is a person's.
    if (by || found.watch.isTypeable(false))
      this.submission = order.unconfirmed ? submission : undefined;
    return [];
  }

  private look(order: Order, finding: Finding): Seen[] {
    const look = 'watch' in finding ? this.lookAt(order, finding.watch) : goneLook(finding.why);
    // A script that starts its agent passes for a shell for a moment.
    this.goneLooks =
      look.condition === 'gone' || look.condition === 'shell' ? this.goneLooks + 1 : 0;
    if (this.goneLooks > 0 && this.goneLooks < 4) return [];
    if (this.goneLooks > 0) this.away = { busySinceMs: null };
    if (!isOpen(order.status) && !this.isBackAtWork(look)) look.progress = false;
    const { condition, typeable, at_prompt, agent, why } = look;
    const gist = [order.revision, condition, typeable, at_prompt, agent, why].join(' ');
    const nowMs = performance.now();
    const paced = look.life !== null && nowMs - this.told.atMs >= order.pace_ms;
    if (gist === this.told.gist && !paced) return [];
    const watch = 'watch' in finding ? finding.watch : undefined;
    const screen = watch?.pane.screen.trimEnd().slice(-MAX_SCREEN_LENGTH) ?? this.told.screen;
    const news = screen !== this.told.screen || order.probe;
    this.told = { gist, screen, atMs: nowMs };
    if (watch) this.counts = { watch, life: watch.lifeCount, progress: watch.progressCount };
    return [news ? { ...look, screen } : look];
  }

  /** J3: tells an agent that carries on from a new one that starts in its place. */
  private isBackAtWork({ condition, life, progress }: Look): boolean {
    if (!this.away) return true;
    const nowMs = performance.now();
    const busySinceMs = condition === 'busy' ? (this.away.busySinceMs ?? nowMs) : null;
    const marked = life === 'busy_marker' || life === 'working';
    const isBack =
      busySinceMs !== null && (marked || (progress && nowMs - busySinceMs >= BANNER_MS));
    this.away = isBack ? undefined : { busySinceMs };
    return isBack;
  }

  private lookAt(order: Order, watch: PaneWatch): Look {
    if (this.counts?.watch !== watch) {
      const alive = watch.reading.state === 'busy' || watch.pane.hint?.status === 'working';
      const life = watch.lifeCount - Number(alive);
      this.counts = { watch, life, progress: watch.progressCount };
    }
    const lacksFresh =
      order.fresh && watch.reader.freshCommand === null && watch.condition === 'ready';
    const resting = performance.now() < this.restUntilMs;
    const why = (resting && watch.condition === 'ready' && this.done?.attempted.why) || watch.why;
    return {
      kind: 'look',
      agent: watch.pane.foreground === 'program' ? watch.reader.kind : null,
      condition: lacksFresh ? 'obstructed' : watch.condition,
      why: lacksFresh ? `A ${watch.reader.kind} agent has no command for --fresh.` : why,
      typeable: watch.isTypeable(isLimitOver(order)) && !lacksFresh && !resting,
      at_prompt: watch.isAtPrompt,
      life: watch.lifeCount > this.counts.life ? watch.life : null,
      progress: watch.progressCount > this.counts.progress,
      reset_at_ms: watch.resetAtMs,
      suspended: watch.pane.isSuspended,
    };
  }
}

function locate(order: Order, { panes, readers }: Surroundings): Seen | undefined {
  if (order.agent !== null && !readerOf(order.agent, readers)) {
    const kinds = [...readers.kinds, GENERIC.kind].join(', ');
    return { kind: 'not_found', why: `No profile is called ${order.agent}. Use one of ${kinds}.` };
  }
  const target = order.target ?? '';
  const again = order.pane !== null;
  const finding =
    again && TMUX_ID.test(target) ? panes.find(order.pane ?? '') : panes.resolve(target);
  if ('result' in finding) {
    return finding.result === 'absent' ? { kind: 'not_found', why: finding.why } : undefined;
  }
  const { pane, why } = finding.watch;
  // The shell of a new pane may not be in the agent's folder yet.
  if (pane.foreground === 'dead' || (again && pane.foreground !== 'program'))
    return { kind: 'not_found', why };
  return { kind: 'located', pane: pane.id, workdir: pane.folder };
}

function goneLook(why: string): Look {
  const nothing = { typeable: false, at_prompt: false, life: null, progress: false };
  return { kind: 'look', agent: null, condition: 'gone', why, reset_at_ms: null, ...nothing };
}
