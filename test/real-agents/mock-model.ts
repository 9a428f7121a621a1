import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { type Entry, WIRE_FORMATS, type WireFormat } from './wire-formats.ts';

export interface Turn {
  /** The user's latest message. */
  readonly prompt: string;
  /** What tools have returned since then. Empty on the first request of a turn. */
  readonly toolResults: readonly string[];
  /** The user's messages before it in the same conversation. */
  readonly earlier: readonly string[];
  /** The tools that the request offers, as the CLI describes them. */
  readonly tools: readonly object[];
}

export type Reply =
  /** `after` is text in a chunk of its own before the rest. Only for Gemini CLI and Qwen Code. */
  | { text: string; after?: string }
  /** `escalate` makes Codex ask. The others ask about any command that writes, unless told not to. */
  | { shell: string; escalate?: boolean; after?: string }
  /** Any other tool, by the CLI's own name for it. `namespace` is for Codex. */
  | { tool: string; input: object; namespace?: string; after?: string }
  | { status: number }
  | { usageLimitUntil: Date }
  /** Opens the stream and sends nothing but `after`, until the client hangs up. */
  | { stall: true; after?: string };

export type Script = (turn: Turn) => Reply | Promise<Reply>;

export interface MockModel {
  readonly url: string;
  /** Every request of the conversation, retries included; not those for titles or suggestions. */
  readonly turns: readonly Turn[];
  /** The message that opened each turn. */
  prompts(): string[];
  close(): Promise<void>;
}

/** Serves the APIs of Codex, Claude Code, Gemini CLI and Qwen Code on a free loopback port. */
export async function startMockModel(script: Script): Promise<MockModel> {
  const turns: Turn[] = [];
  const server = createServer(async (request, response) => {
    const path = request.url?.split('?')[0] ?? '';
    const format = WIRE_FORMATS.find((candidate) => candidate.path.test(path));
    const json = await readText(request).catch(() => '');
    if (!format || !json) return void response.writeHead(404).end();
    const body = JSON.parse(json);
    if (!format.isTurn(body)) return send(response, format, { text: 'Demo task' });
    const turn = { ...toTurn(format.history(body)), tools: body.tools };
    turns.push(turn);
    send(response, format, await script(turn));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    turns,
    prompts: () => turns.filter((turn) => !turn.toolResults.length).map((turn) => turn.prompt),
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

function toTurn(history: Entry[]): Omit<Turn, 'tools'> {
  const earlier = history.flatMap((entry) => ('user' in entry ? [entry.user] : []));
  const since = history.slice(history.findLastIndex((entry) => 'user' in entry) + 1);
  const toolResults = since.flatMap((entry) => ('tool' in entry ? [entry.tool] : []));
  return { prompt: earlier.pop() ?? '', toolResults, earlier };
}

function send(response: ServerResponse, format: WireFormat, reply: Reply): void {
  const refuse = (status: number, error: object, headers = {}) => {
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    response.end(JSON.stringify({ type: 'error', error }));
  };
  const stream = (events: any[]) => {
    for (const event of events) {
      response.write(
        `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`,
      );
    }
  };
  if ('status' in reply) {
    refuse(reply.status, { type: 'api_error', code: reply.status, message: 'Scripted failure' });
  } else if ('usageLimitUntil' in reply) {
    const { error, headers } = format.usageLimit(reply.usageLimitUntil);
    refuse(429, error, headers);
  } else {
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    stream(format.opening());
    if (reply.after) stream(format.partial(reply.after));
    if ('stall' in reply) return;
    if ('text' in reply) stream(format.text(reply.text));
    else if ('tool' in reply) stream(format.call(reply.tool, reply.input, reply.namespace));
    else stream(format.shell(reply.shell, !!reply.escalate));
    response.end();
  }
}
