import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Approval } from '../../protocol/state.ts';
import { call } from './api.ts';
import { roughly, visible } from './words.tsx';

interface ActionProps {
  readonly label: string;
  readonly path: string;
  readonly body?: string;
  /** Asked first, for what cannot be taken back. */
  readonly question?: string;
  readonly primary?: boolean;
}

export function Action({ label, path, body, question, primary }: ActionProps): VNode {
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useState('');
  const act = async ({ detail: clicks }: MouseEvent): Promise<void> => {
    // By the second click of a double click, the next request may have taken this place.
    if (busy || clicks > 1 || (question && !confirm(question))) return;
    setBusy(true);
    setFailure('');
    await call(path, { method: 'POST', body }).catch((error: Error) => setFailure(error.message));
    setBusy(false);
  };
  return (
    <>
      <button type="button" class={primary ? 'primary' : ''} aria-busy={busy} onClick={act}>
        {label}
      </button>
      {failure && (
        <p class="failure" role="alert">
          {failure}
        </p>
      )}
    </>
  );
}

export function Decision({ request }: { request: Approval }): VNode {
  const [reason, setReason] = useState('');
  const path = `/api/approvals/${request.request_id}`;
  return (
    <>
      <pre>{visible(request.detail)}</pre>
      <div class="actions">
        <Action label="Approve" path={`${path}/approve`} body={reason} primary />
        <Action label="Deny" path={`${path}/deny`} body={reason} />
        <input
          aria-label="Reason, for the agent"
          placeholder="Reason (optional)"
          maxLength={2000}
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
        <small>expires in {roughly(Date.parse(request.expires_at) - Date.now())}</small>
      </div>
    </>
  );
}
