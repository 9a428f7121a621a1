import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Approval } from '../../protocol/state.ts';
import { spelledOut } from '../../views/spelled-out.ts';
import { call } from './api.ts';
import { say } from './message.tsx';
import { dateTime } from './words.tsx';

/** A person needs about this long to notice a change, and to stop their hand. */
const SETTLE_MS = 700;

interface ActionProps {
  readonly label: string;
  readonly path: string;
  /** That of the job as it is shown. */
  readonly revision?: number;
  readonly body?: string;
  /** Asked first, for what cannot be taken back. */
  readonly question?: string;
  readonly primary?: boolean;
  readonly isOver?: boolean;
}

/** A click on a button that has only just appeared, moved or got another target was meant for something else. */
export function Action({
  label,
  path,
  revision,
  body,
  question,
  primary,
  isOver,
}: ActionProps): VNode {
  const [busy, setBusy] = useState(false);
  const [, redraw] = useState({});
  const button = useRef<HTMLButtonElement>(null);
  const seen = useRef({ spot: '', isSettled: false, timer: 0 }).current;
  const look = (): void => {
    const box = button.current?.getBoundingClientRect();
    const spot = box ? `${path} ${Math.round(box.x + scrollX)} ${Math.round(box.y + scrollY)}` : '';
    if (spot === seen.spot) return;
    const settle = (isSettled: boolean): void => {
      seen.isSettled = isSettled;
      redraw({});
    };
    clearTimeout(seen.timer);
    Object.assign(seen, { spot, timer: setTimeout(() => settle(true), SETTLE_MS) });
    settle(false);
  };
  useLayoutEffect(look);
  const act = async ({ detail: clicks }: MouseEvent): Promise<void> => {
    look();
    // A key has no clicks, and acts on the button that has the focus, wherever that is.
    if (clicks > 0 && !seen.isSettled)
      return say(
        `"${label}" had only just appeared or moved, so nothing was done. Press it again if you mean it.`,
      );
    if (busy || clicks > 1 || (question && !confirm(question))) return;
    setBusy(true);
    say('');
    await call(revision === undefined ? path : `${path}?revision=${revision}`, {
      method: 'POST',
      body,
    }).catch((error: Error) => say(error.message));
    setBusy(false);
  };
  return (
    <button
      ref={button}
      type="button"
      class={primary ? 'primary' : ''}
      aria-busy={busy}
      aria-disabled={isOver || !seen.isSettled}
      onClick={act}
    >
      {label}
    </button>
  );
}

/** The buttons come after the whole text, which never scrolls by itself. */
export function Decision({ request, isOver }: { request: Approval; isOver: boolean }): VNode {
  const [reason, setReason] = useState('');
  const path = `/api/approvals/${request.request_id}`;
  return (
    <>
      <pre class="whole">{spelledOut(request.detail)}</pre>
      <div class="actions">
        <Action label="Approve" path={`${path}/approve`} body={reason} isOver={isOver} primary />
        <Action label="Deny" path={`${path}/deny`} body={reason} isOver={isOver} />
        <input
          aria-label="Reason, for the agent"
          placeholder="Reason (optional)"
          maxLength={2000}
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
      </div>
      <small>It is denied unless you decide by {dateTime(request.expires_at)}.</small>
    </>
  );
}
