import { once, setMaxListeners } from 'node:events';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { Mesh } from '../client/mesh.ts';
import { onAbort, withCleanUp } from '../client/promises.ts';
import type { Session } from '../client/session.ts';
import manifest from '../package.json' with { type: 'json' };
import { hasCode, JobwireError, messageOf } from '../protocol/errors.ts';
import { ACCOUNT_TOOLS } from './account-tools.ts';
import { openOrchestrator, type ServerOptions } from './credential.ts';
import { JOB_TOOLS } from './job-tools.ts';
import { OWN_TOOLS } from './own-tools.ts';
import { projectTools } from './project-tools.ts';
import { DATA_NOTICE } from './results.ts';
import { CALL_LIMIT_MS, knownInput, type Tool } from './tool.ts';

const MAX_ERROR_CHARS = 2000;
const INSTRUCTIONS = `Hands jobs to other coding agents: list_agents, delegate, wait, read_output. The tools need a running mesh, which a person starts with "jobwire up". Only a person can decide a request for permission. ${DATA_NOTICE}`;

function resultOf(value: object): CallToolResult {
  const quotes = JSON.stringify(value).includes('"untrusted_text":');
  const text = JSON.stringify(quotes ? { notice: DATA_NOTICE, ...value } : value);
  return { content: [{ type: 'text', text }] };
}

function failureOf(error: unknown): CallToolResult {
  const code = error instanceof JobwireError ? error.code : 'INTERNAL';
  const message = messageOf(error).slice(0, MAX_ERROR_CHARS);
  return { ...resultOf({ error: { code, message } }), isError: true };
}

/** Connects at the first call, and again at the next if that failed, so it starts with no mesh. */
class Dispatcher {
  private session: Promise<Session> | undefined;

  constructor(private readonly options: ServerOptions) {}

  get limit(): string {
    const { panes } = this.options;
    return panes ? ` You may use only these panes, spelled like this: ${panes.join(', ')}.` : '';
  }

  async call(
    tool: Tool,
    input: Record<string, unknown>,
    cancelled: AbortSignal,
  ): Promise<CallToolResult> {
    const late = new AbortController();
    const message = 'The mesh did not answer in time. Check that it runs, then repeat this call.';
    const timer = setTimeout(
      () => late.abort(new JobwireError('MESH_UNREACHABLE', message)),
      CALL_LIMIT_MS,
    );
    const signal = AbortSignal.any([cancelled, late.signal]);
    setMaxListeners(0, signal);
    return withCleanUp<object>((resolve, reject, later) => {
      later(() => clearTimeout(timer));
      later(onAbort(signal, reject));
      this.run(tool, input, signal).then(resolve, reject);
    }).then(resultOf, failureOf);
  }

  async close(): Promise<void> {
    const session = await this.session?.catch(() => undefined);
    await session?.connection.close();
  }

  private async run(
    tool: Tool,
    given: Record<string, unknown>,
    signal: AbortSignal,
  ): Promise<object> {
    const input = knownInput(tool, given);
    const startedAtMs = performance.now();
    this.session ??= openOrchestrator(this.options).catch((error: unknown) => {
      this.session = undefined;
      throw error;
    });
    const session = await this.session;
    try {
      return await tool.run(input, { mesh: new Mesh(session), session, signal, startedAtMs });
    } catch (error) {
      if (!hasCode(error, 'FORBIDDEN')) throw error;
      const why = tool.refusal ?? 'This needs a token of the role orchestrator.';
      throw new JobwireError('FORBIDDEN', why + this.limit);
    }
  }
}

/** Serves on stdin and stdout until the client hangs up. */
export async function serve(options: ServerOptions): Promise<void> {
  const dispatcher = new Dispatcher(options);
  const server = new McpServer(
    { name: 'jobwire', version: manifest.version },
    { instructions: INSTRUCTIONS + dispatcher.limit },
  );
  const { project } = options;
  const tools = {
    ...JOB_TOOLS,
    ...(project && projectTools(project)),
    ...ACCOUNT_TOOLS,
    ...OWN_TOOLS,
  };
  for (const [name, tool] of Object.entries(tools)) {
    const { description, readOnly = false } = tool;
    const inputSchema = z.looseObject(tool.input);
    server.registerTool(
      name,
      { description, inputSchema, annotations: { readOnlyHint: readOnly } },
      (input, { signal }) => dispatcher.call(tool, input, signal),
    );
  }
  const ended = once(process.stdin, 'end');
  await server.connect(new StdioServerTransport());
  await ended;
  await server.close();
  await dispatcher.close();
}
