import type { Context, MiddlewareHandler } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { secureHeaders } from 'hono/secure-headers';
import { isPass, sameSecret } from './passes.ts';

/** With any port, so that a tunnel works. A name that someone points at loopback does not. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i;

export const strictHeaders: MiddlewareHandler = secureHeaders({
  strictTransportSecurity: false,
  xFrameOptions: 'DENY',
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    imgSrc: ["'self'"],
    connectSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
  },
});

export const ownOriginOnly: MiddlewareHandler = async (context, next) => {
  const { host = '', origin } = context.req.header();
  context.header('Cache-Control', 'no-store');
  if (!LOOPBACK_HOST.test(host)) {
    throw new HTTPException(403, { message: 'Reach the dashboard as 127.0.0.1 or localhost.' });
  }
  if (origin !== undefined && origin !== `http://${host}`) {
    throw new HTTPException(403, { message: "Only the dashboard's own page may call it." });
  }
  await next();
};

export function bearerOf(context: Context): string {
  return /^Bearer +(\S+)$/i.exec(context.req.header('authorization') ?? '')?.[1] ?? '';
}

export function operatorOnly(token: string): MiddlewareHandler {
  return async (context, next) => {
    const given = bearerOf(context);
    if (!sameSecret(given, token) && !isPass(given, token, 'session')) {
      throw new HTTPException(401, {
        message: 'Sign in with "jobwire open", or send the operator token as a Bearer token.',
      });
    }
    await next();
  };
}
