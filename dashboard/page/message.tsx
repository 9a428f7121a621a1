import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';

const SHOWN_MS = 10_000;

/** Tells why an action did nothing. The empty text takes that back. */
export function say(text: string): void {
  dispatchEvent(new CustomEvent('say', { detail: text }));
}

/** It floats, so that it moves nothing, and it outlives the card whose button was pressed. */
export function Message(): VNode {
  const [message, setMessage] = useState({ text: '' });
  useEffect(() => {
    addEventListener('say', (event) => setMessage({ text: (event as CustomEvent).detail }));
    addEventListener('hashchange', () => say(''));
  }, []);
  useEffect(() => {
    const timer = message.text ? setTimeout(() => say(''), SHOWN_MS) : undefined;
    return () => clearTimeout(timer);
  }, [message]);
  return (
    <p role="alert" class="message">
      {message.text}
    </p>
  );
}
