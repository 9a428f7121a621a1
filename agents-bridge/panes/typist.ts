import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Requests } from '../../client/requests.ts';
import type { ObservationOf, Order, Typing } from '../../protocol/bridge.ts';
import { messageOf } from '../../protocol/errors.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { CONTINUE, type NoteParts, reminder, withNote } from '../note.ts';
import { fetchPrompt } from '../prompt.ts';
import type { Marker, Markers } from './markers.ts';
import type { PaneWatch } from './pane-watch.ts';
import type { Found } from './panes.ts';
import { baselineOf, mustSeePaste, Submission } from './submission.ts';

/** D4: agents take an Enter that comes sooner for part of the paste. */
const PAUSE_MS = 300;
/** Each delivery starts several processes. With many more at once, the multiplexer's answers come too late. */
const AT_ONCE = 32;
const SHOW_MS = 2000;
const ESCAPE_MS = 700;
/** The longest wait for an agent to obey a key. */
const OBEY_MS = 5000;

export type Attempted = Pick<ObservationOf<'typed'>, 'outcome' | 'why'> & {
  readonly submission?: Submission;
};

export interface TypistParts {
  readonly run: string;
  readonly markers: Markers;
  readonly requests: Pick<Requests, 'query'>;
  readonly mesh: Pick<NoteParts, 'argv' | 'url' | 'prefix'>;
  /** The pane in a look that begins after this call. */
  lookAgain(paneId: string): Promise<Found | undefined>;
}

export function isLimitOver(order: Order): boolean {
  return order.limit_ends_ms !== null && Date.now() >= order.limit_ends_ms;
}

function notSent(why: string): Attempted {
  return { outcome: 'not_sent', why };
}

/** Carries out claims: the only code that puts text into a pane. */
export class Typist {
  private readonly inTurn = pLimit(AT_ONCE);

  constructor(private readonly parts: TypistParts) {}

  /** `latest` gives the job's order as it stands, which may change while this starts. */
  type(typing: Typing, found: Found | undefined, latest: () => Order): Promise<Attempted> {
    return this.inTurn(() => this.typeNow(typing, found, latest));
  }

  private async typeNow(
    typing: Typing,
    found: Found | undefined,
    latest: () => Order,
  ): Promise<Attempted> {
    const { run, markers, requests } = this.parts;
    const order = latest();
    const maybeSent: Attempted = { outcome: 'sent', why: 'by an earlier start of the bridge' };
    let text: string;
    try {
      if (typing.run !== run)
        return markers.revoke(order, typing) ? notSent('the bridge restarted') : maybeSent;
      if (!found) return notSent('the pane is gone');
      const claim = { job_id: order.job_id, rank: order.rank, typing: typing.id, run };
      const prompt = await fetchPrompt(
        (input) => requests.query('claim', { ...claim, input }),
        order,
      );
      text = this.textOf(typing, prompt, order, found.watch);
      // Where no composer is seen, a later start would take the paste itself for an answer (D5).
      const baseline = found.watch.reader.seesComposer ? baselineOf(found.watch) : undefined;
      if (!markers.create(order, typing, { typed: true, baseline })) {
        return markers.read(order, typing)?.typed === false
          ? notSent('the claim was revoked')
          : maybeSent;
      }
    } catch (error) {
      // Nothing has been typed by this start. What another start did is known only from its marker.
      return typing.run === run ? notSent(messageOf(error)) : maybeSent;
    }
    const save = (marker: Marker): void => markers.update(order, typing, marker);
    const now = await this.parts.lookAgain(found.watch.pane.id);
    const attempted = await this.typeIfStillRight(text, typing, now, latest, save);
    if (attempted.outcome === 'not_sent') save({ typed: false, baseline: [] });
    return attempted;
  }

  private async typeIfStillRight(
    text: string,
    typing: Typing,
    found: Found | undefined,
    latest: () => Order,
    save: (marker: Marker) => void,
  ): Promise<Attempted> {
    const order = latest();
    if (!found) return notSent('the pane is gone');
    if (order.held || order.typing?.id !== typing.id) return notSent('the claim was withdrawn');
    if (typing.kind === 'interrupt') return this.interrupt(found, latest);
    if (!isOpen(order.status)) return notSent('the job has ended');
    if (!found.watch.isTypeable(isLimitOver(order))) return notSent(found.watch.why);
    if (found.watch.reading.vimMode !== 'normal') return this.paste(text, found, latest, save);
    // In this mode Qwen Code would send the paste's placeholder, and not its text.
    const { pane } = found.watch;
    await found.multiplexer.press(pane, 'i');
    const hasLeft = (seen: PaneWatch): boolean => seen.reading.vimMode !== 'normal';
    const now = await this.lookUntil(pane.id, OBEY_MS, hasLeft);
    if (now && !hasLeft(now.watch)) return notSent("vim's normal mode did not end");
    return this.typeIfStillRight(text, typing, now, latest, save);
  }

  /** The first look that passes, or the last one in time. */
  private async lookUntil(
    paneId: string,
    limitMs: number,
    passes: (watch: PaneWatch) => boolean,
  ): Promise<Found | undefined> {
    const giveUpAtMs = performance.now() + limitMs;
    for (;;) {
      await sleep(50);
      const found = await this.parts.lookAgain(paneId);
      if (!found || passes(found.watch) || performance.now() >= giveUpAtMs) return found;
    }
  }

  /** For a prompt that an earlier start typed. */
  resume(order: Order, typing: Typing): Submission {
    const text = withNote('', this.noteParts(order));
    return new Submission(text, this.parts.markers.read(order, typing)?.baseline);
  }

  private noteParts({ job_id: jobId, attempt, workdir }: Order): NoteParts {
    return { ...this.parts.mesh, jobId, attempt, workdir };
  }

  private textOf(typing: Typing, prompt: string, order: Order, watch: PaneWatch): string {
    if (typing.kind === 'prompt') return withNote(prompt, this.noteParts(order));
    if (typing.kind === 'nudge') return reminder(this.noteParts(order));
    if (typing.kind === 'fresh') return watch.reader.freshCommand ?? '';
    return typing.kind === 'continue' ? CONTINUE : '';
  }

  private async paste(
    text: string,
    found: Found,
    latest: () => Order,
    save: (marker: Marker) => void,
  ): Promise<Attempted> {
    const { pane, reader } = found.watch;
    const submission = new Submission(text, baselineOf(found.watch));
    submission.notePaste(found.watch);
    const typed = await found.multiplexer.paste(pane, text, mustSeePaste(reader));
    found.watch.disturb();
    if (typed.outcome !== 'sent') return typed;
    submission.sawWorking = typed.sawWorking;
    if (typed.submitted) {
      submission.markSubmitted();
      return { outcome: 'sent', submission };
    }
    // Until Enter is pressed, whatever moves on an unknown screen is no answer (D5).
    if (!reader.seesComposer) submission.baseline = undefined;
    // A loaded agent may take the paste in late, and the pause counts from then.
    await this.lookUntil(pane.id, SHOW_MS, (watch) => submission.isShown(watch));
    await sleep(PAUSE_MS);
    const now = await this.parts.lookAgain(pane.id);
    if (now && !latest().held) {
      if (!reader.seesComposer && submission.isShown(now.watch))
        save({ typed: true, baseline: baselineOf(now.watch) });
      await submission.submit(now);
      now.watch.disturb();
    }
    return { outcome: 'sent', submission };
  }

  private async interrupt({ watch, multiplexer }: Found, latest: () => Order): Promise<Attempted> {
    const { pane, reader, reading, activity } = watch;
    const key = reader.interruptKey;
    if (key === null) return notSent(`a ${reader.kind} agent has no interrupt key`);
    if (activity !== 'busy' && activity !== 'dialog') return notSent('the agent is not at work');
    if (key === 'escape' && reading.vimMode === 'insert') {
      // The first Escape only leaves the mode, and two at once would read as one key.
      await multiplexer.press(pane, key);
      await sleep(ESCAPE_MS);
    }
    const pressed = await multiplexer.press(pane, key);
    watch.disturb();
    if (!pressed) return notSent('the key was not taken');
    // A draft from before the key is a person's, and a second Ctrl+C would quit the agent.
    const mayClear = reader.seesComposer && reading.composer === '' && key !== 'ctrl+c';
    const cleared = mayClear && (await this.clearReturnedPrompt(pane.id, latest));
    return cleared ? { outcome: 'sent', why: 'its prompt was cleared' } : { outcome: 'sent' };
  }

  /** Claude Code and Qwen Code put an interrupted prompt back, where it would hold up the queue. */
  private async clearReturnedPrompt(paneId: string, latest: () => Order): Promise<boolean> {
    const rests = (watch: PaneWatch): boolean =>
      watch.isTypeable(false) || watch.condition === 'draft';
    const found = await this.lookUntil(paneId, OBEY_MS, rests);
    if (found?.watch.condition !== 'draft' || latest().held) return false;
    const { reading, pane } = found.watch;
    const draft = reading.composer ?? '';
    const ours = reading.pastePlaceholder || draft.includes(latest().job_id) || draft === CONTINUE;
    return ours && found.multiplexer.press(pane, 'ctrl+c');
  }
}
