import { hostname } from 'node:os';
import type { z } from 'zod';
import { encode, parseJson } from '../protocol/basics.ts';
import {
  type CommandInput,
  type CommandName,
  type CommandResults,
  commandEnvelopeSchema,
  commandSchemas,
  type Origin,
} from '../protocol/commands.ts';
import { errorOf, hasCode, JobwireError, unknownJob } from '../protocol/errors.ts';
import { decode, refuseIfBad, validate } from '../protocol/messages.ts';
import {
  type QueryInput,
  type QueryName,
  type QueryResults,
  queryEnvelopeSchema,
  querySchemas,
  type Reply,
} from '../protocol/queries.ts';
import type { JobState } from '../protocol/state.ts';
import { newId } from './ids.ts';
import { onAbort, withCleanUp } from './promises.ts';
import type { Connection } from './transport/connection.ts';

const RESEND_MS = 1000;
const ANSWER_MS = 15_000;
/** For a client that may not ask the retained state is all there is. It comes right after the SUBACK. */
export const RETAINED_MS = 1500;

export interface RequestOptions {
  readonly signal?: AbortSignal;
  /** Ask for as long as it takes. */
  readonly patient?: boolean;
}

export interface CommandOptions {
  /** The same key means the same job or decision, however often it is sent. */
  readonly key?: string;
  readonly signal?: AbortSignal;
}

/** Refuses here what the mesh would refuse, where the caller can be told why. */
function checked(schema: z.ZodType, body: unknown, envelope: z.ZodType, rest: object): string {
  const payload = encode({ ...rest, body });
  refuseIfBad(validate(schema, body));
  refuseIfBad(decode(envelope, Buffer.from(payload)));
  return payload;
}

/** Request and reply over MQTT. A request is sent again until it is answered, which J13 makes safe. */
export class Requests {
  readonly #connection: Connection;
  readonly #waiting = new Map<string, (reply: Reply) => void>();
  #listening = false;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async command<Name extends CommandName>(
    name: Name,
    body: CommandInput<Name>,
    options: CommandOptions & { origin?: Partial<Origin> },
  ): Promise<CommandResults[Name]> {
    const { topics, clientId } = this.#connection;
    const request_id = newId();
    const key = options.key ?? request_id;
    const origin = { host: hostname(), folder: null, job_id: request_id, ...options.origin };
    const envelope = { request_id, key, origin };
    const payload = checked(commandSchemas[name], body, commandEnvelopeSchema, envelope);
    const advice = `It may still carry out this ${name}: repeat it with --key ${key} to find out safely. If its store is full or away, its log says so.`;
    return this.send(topics.of('command', name, clientId), request_id, payload, options, advice);
  }

  async query<Name extends QueryName>(
    name: Name,
    body: QueryInput<Name>,
    options: RequestOptions = {},
  ): Promise<QueryResults[Name]> {
    const { topics, clientId } = this.#connection;
    const request_id = newId();
    const payload = checked(querySchemas[name], body, queryEnvelopeSchema, { request_id });
    const advice = 'Check that its registry is running and can reach its store.';
    const topic = topics.of('query', name, clientId);
    try {
      return await this.send(topic, request_id, payload, options, advice);
    } catch (error) {
      if (name !== 'status' || !hasCode(error, 'FORBIDDEN')) throw error;
      this.#connection.hasToken = false;
      const { job_id } = body as QueryInput<'status'>;
      return (await this.#retainedState(job_id, options.signal)) as QueryResults[Name];
    }
  }

  async send<Result>(
    topic: string,
    requestId: string,
    payload: string,
    options: RequestOptions,
    advice: string,
  ): Promise<Result> {
    if (!this.#connection.hasToken) throw this.#connection.forbidden(topic);
    if (!this.#listening) this.#listen();
    const reply = await this.#exchange(topic, requestId, payload, options);
    if (!reply) {
      const { url } = this.#connection.address;
      throw new JobwireError('MESH_UNREACHABLE', `The mesh at ${url} does not answer. ${advice}`);
    }
    if ('error' in reply) throw errorOf(reply.error);
    return reply.result as Result;
  }

  /** Not awaited: the broker takes a subscription before the request that follows it. */
  #listen(): void {
    const connection = this.#connection;
    const { topics, clientId } = connection;
    this.#listening = true;
    void connection.subscribe(topics.of('reply', clientId), (_topic, payload) => {
      const reply = parseJson<Reply>(payload);
      if (reply) this.#waiting.get(reply.request_id)?.(reply);
    });
  }

  #retainedState(jobId: string, signal: AbortSignal | undefined): Promise<JobState> {
    const connection = this.#connection;
    const topic = connection.topics.of('state', jobId);
    return withCleanUp((resolve, reject, later) => {
      const hear = (_topic: string, payload: Buffer): void => {
        const state = parseJson<JobState>(payload);
        if (state) resolve(state);
      };
      later(onAbort(signal, reject));
      later(() => connection.unsubscribe(topic, hear));
      void connection.subscribe(topic, hear).then(() => {
        setTimeout(() => reject(notRetained(jobId)), RETAINED_MS).unref();
      });
    });
  }

  async #exchange(
    topic: string,
    requestId: string,
    payload: string,
    { signal, patient }: RequestOptions,
  ): Promise<Reply | undefined> {
    const connection = this.#connection;
    let isOnItsWay = false;
    return withCleanUp((resolve, reject, later) => {
      const send = async (): Promise<void> => {
        if (isOnItsWay) return;
        isOnItsWay = true;
        await connection.publish(topic, payload).catch((error: unknown) => {
          if (hasCode(error, 'FORBIDDEN')) reject(error);
        });
        isOnItsWay = false;
      };
      later(connection.onClose(reject));
      later(onAbort(signal, reject));
      later(connection.onReconnect(send));
      // Counted in rounds, so that a host that sleeps through the limit still asks again.
      let roundsLeft = patient ? Infinity : ANSWER_MS / RESEND_MS;
      const timer = setInterval(() => (--roundsLeft > 0 ? send() : resolve(undefined)), RESEND_MS);
      later(() => clearInterval(timer));
      this.#waiting.set(requestId, resolve);
      later(() => this.#waiting.delete(requestId));
      void send();
    });
  }
}

export function notRetained(jobId: string): JobwireError {
  const { code, message } = unknownJob(jobId);
  return new JobwireError(code, `${message} Without the operator token only recent jobs are seen.`);
}
