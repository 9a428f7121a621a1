import { createHash } from 'node:crypto';
import { z } from 'zod';
import { badUsage } from '../protocol/errors.ts';
import type { Notice } from '../views/notice.ts';
import { httpUrlOf, postJson } from './post.ts';
import { SERVICES, type Service } from './services.ts';

const ANSWER_MS = 15_000;

/** Discord's and Telegram's ways to say how many seconds to wait. */
const pauseSchema = z.union([
  z.object({ retry_after: z.number() }).transform((body) => body.retry_after),
  z
    .object({ parameters: z.object({ retry_after: z.number() }) })
    .transform((body) => body.parameters.retry_after),
]);

export interface Unsent {
  readonly why: string;
  /** The service says that this address will never work. */
  readonly isRefused: boolean;
  /** How long the service asks us to wait. */
  readonly pauseMs: number;
}

/** One address that is notified. The address is a secret, so nothing here gives it out. */
export class Destination {
  /** The service, such as `slack`. */
  readonly name: string;
  /** The same for the same address. */
  readonly id: string;
  readonly #url: URL;
  readonly #service: Service;

  /** `ntfy+https://…` names the service, for one that is on a host of its own. */
  constructor(address: string) {
    const [, named, rest = address] = /^(\w+)\+(.*)$/s.exec(address) ?? [];
    const url = httpUrlOf(rest);
    const found =
      url && [...SERVICES].find(([name, service]) => (named ? name === named : service.owns(url)));
    if (!url || !found)
      throw badUsage(
        `An address to notify is not usable. Give an http or https URL, which may be led by one of ${[...SERVICES.keys()].map((name) => `${name}+`).join(', ')}.`,
      );
    [this.name, this.#service] = found;
    const shape = this.#service.wants?.(url);
    if (shape)
      throw badUsage(`The address for ${this.name} is not complete. Write it as ${shape}.`);
    this.#url = url;
    this.id = createHash('sha256').update(`${this.name}+${url}`).digest('hex').slice(0, 12);
  }

  async send(notice: Notice, stop?: AbortSignal): Promise<Unsent | undefined> {
    const { url, body, headers } = this.#service.post(this.#url, notice);
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), ANSWER_MS);
    try {
      const failure = await postJson(
        url,
        JSON.stringify(body),
        AbortSignal.any([late.signal, ...(stop ? [stop] : [])]),
        headers,
      );
      if (!failure) return undefined;
      const { why, reply } = failure;
      const said = pauseSchema.safeParse(await reply?.json().catch(() => undefined)).data;
      const seconds = said ?? (Number(reply?.headers.get('retry-after')) || 0);
      return {
        why,
        isRefused: this.#service.refusals.includes(reply?.status ?? 0),
        pauseMs: seconds * 1000,
      };
    } finally {
      clearTimeout(timer);
    }
  }
}
