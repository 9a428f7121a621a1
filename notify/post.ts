import { unescape as unescapeUrl } from 'node:querystring';
import { errnoOf } from '../protocol/errors.ts';

export interface Failure {
  /** It never holds the URL, nor any error's text, which might. */
  readonly why: string;
  readonly reply?: Response;
}

export function httpUrlOf(address: string): URL | undefined {
  const url = URL.canParse(address.trim()) ? new URL(address.trim()) : undefined;
  return url?.protocol === 'http:' || url?.protocol === 'https:' ? url : undefined;
}

/** Posts JSON, with any login in the URL as Basic authentication. The caller reads or cancels a failure's reply. */
export async function postJson(
  address: URL,
  body: string,
  signal: AbortSignal,
  more: Record<string, string> = {},
): Promise<Failure | undefined> {
  const url = new URL(address);
  const headers = new Headers({ 'content-type': 'application/json', ...more });
  if (url.username || url.password) {
    const login = Buffer.from(unescapeUrl(`${url.username}:${url.password}`));
    headers.set('authorization', `Basic ${login.toString('base64')}`);
    Object.assign(url, { username: '', password: '' });
  }
  try {
    const reply = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'manual' });
    if (!reply.ok) return { why: `HTTP ${reply.status}`, reply };
    await reply.body?.cancel();
    return undefined;
  } catch (error) {
    return { why: errnoOf((error as Error).cause) ?? 'no connection' };
  }
}
