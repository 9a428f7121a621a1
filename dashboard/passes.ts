import { createHash, createHmac, randomBytes, timingSafeEqual } from 'node:crypto';

/** How long a pass of each kind is good for. */
const LIFETIME_MS = { link: 120_000, stop: 120_000, session: 7 * 86_400_000 } as const;
type Purpose = keyof typeof LIFETIME_MS;

function signature(secret: string, purpose: Purpose, claim: string): string {
  return createHmac('sha256', secret).update(`dashboard ${purpose} ${claim}`).digest('base64url');
}

export function sameSecret(given: string, known: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(given), digest(known));
}

/** Shows that its maker knew `secret`, without giving that away. Nothing has to be stored. */
export function newPass(secret: string, purpose: Purpose, nowMs: number = Date.now()): string {
  const claim = `${nowMs + LIFETIME_MS[purpose]}.${randomBytes(9).toString('base64url')}`;
  return `${claim}.${signature(secret, purpose, claim)}`;
}

export function isPass(pass: string, secret: string, purpose: Purpose): boolean {
  const claim = pass.slice(0, pass.lastIndexOf('.'));
  const unexpired = Number(claim.split('.')[0]) > Date.now();
  return unexpired && sameSecret(pass, `${claim}.${signature(secret, purpose, claim)}`);
}
