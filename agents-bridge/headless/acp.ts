import { PassThrough, Readable, Writable } from 'node:stream';
import {
  type ClientContext,
  client,
  type NewSessionResponse,
  ndJsonStream,
  PROTOCOL_VERSION,
  type PromptResponse,
  RequestError,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionUpdate,
} from '@agentclientprotocol/sdk';
import { type AskOptions, askOrRejoin } from '../../client/ask.ts';
import { MAX_QUESTION_LENGTH } from '../../protocol/approvals.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { StreamEvent } from './decoders/events.ts';
import { failureOf } from './decoders/failure.ts';
import { countOf, fieldsOf, labelOf, subjectOf } from './decoders/fields.ts';
import { Transcript } from './decoders/transcript.ts';
import { NO_USAGE } from './decoders/usage.ts';

const LOGIN_NEEDED = -32000;

export interface AcpParts {
  readonly job: Pick<AskOptions, 'jobId' | 'attempt' | 'url' | 'prefix'> & { workdir: string };
  readonly prompt: string;
  /** The conversation to resume. */
  readonly conversation?: string | null;
  onConversation?(id: string): unknown;
  onEvents(events: readonly StreamEvent[]): void;
}

/** Gives one prompt to an agent over the Agent Client Protocol, and reads its answer as a decoder would. */
export class AcpClient {
  /** For the agent's stdin. */
  readonly output: PassThrough = new PassThrough();
  private readonly input = new PassThrough();
  private readonly transcript = new Transcript();
  private readonly over = new AbortController();
  private readonly done: Promise<void>;
  /** What comes before the prompt is the history of a conversation that is being loaded. */
  private hasPrompted = false;
  private lastMessage = '';
  private hasSystemError = false;

  constructor(private readonly parts: AcpParts) {
    const stream = ndJsonStream(
      Writable.toWeb(this.output),
      Readable.toWeb(this.input) as ReadableStream<Uint8Array>,
    );
    this.done = client({ name: 'jobwire' })
      .onNotification('session/update', ({ params }) =>
        this.tell(() => this.hasPrompted && this.read(params.update)),
      )
      .onRequest('session/request_permission', ({ params }) => this.decide(params))
      .connectWith(stream, (agent) => this.converse(agent))
      .catch((error: unknown) => this.tell(() => this.fail(error)))
      .finally(() => {
        this.over.abort();
        this.output.end();
      });
  }

  /** The events come later, through `onEvents`. */
  push(chunk: Uint8Array): StreamEvent[] {
    if (!this.over.signal.aborted) this.input.write(chunk);
    return [];
  }

  async end(): Promise<StreamEvent[]> {
    this.input.end();
    await this.done;
    return this.transcript.end();
  }

  graceMs(): number | undefined {
    return this.transcript.graceMs;
  }

  private tell(what: () => unknown): void {
    this.parts.onEvents(this.transcript.during(what));
  }

  private async converse(agent: ClientContext): Promise<void> {
    const { conversation, prompt, job } = this.parts;
    const { agentCapabilities: can } = await agent.request('initialize', {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: {},
    });
    const place = { cwd: job.workdir, mcpServers: [] };
    const sessionId =
      conversation ?? (await agent.request<NewSessionResponse>('session/new', place)).sessionId;
    if (conversation)
      await agent.request(can?.sessionCapabilities?.resume ? 'session/resume' : 'session/load', {
        ...place,
        sessionId,
      });
    if (can?.loadSession || can?.sessionCapabilities?.resume)
      this.parts.onConversation?.(sessionId);
    this.hasPrompted = true;
    const reply = await agent.request<PromptResponse>('session/prompt', {
      sessionId,
      prompt: [{ type: 'text', text: prompt }],
    });
    this.tell(() => this.finish(reply));
  }

  private read(update: SessionUpdate): void {
    const { transcript } = this;
    if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text') {
      this.lastMessage += update.content.text;
      transcript.say(update.content.text);
    } else if (update.sessionUpdate === 'agent_thought_chunk') {
      transcript.think();
    } else if (
      update.sessionUpdate === 'tool_call' ||
      update.sessionUpdate === 'tool_call_update'
    ) {
      const id = labelOf(update.toolCallId);
      const name = transcript.toolName(id) ?? labelOf(update.title);
      if (update.sessionUpdate === 'tool_call') this.beginParagraph();
      if (update.sessionUpdate === 'tool_call' || update.status === 'in_progress')
        transcript.openTool('tool_start', id, name);
      if (update.status === 'completed' || update.status === 'failed') transcript.closeTool(id);
    } else if (update.sessionUpdate === 'usage_update' && update.cost?.currency === 'USD') {
      transcript.meter.countTotal({ ...NO_USAGE, costUsd: countOf(update.cost.amount) });
    } else if (update.sessionUpdate === 'session_info_update') {
      // The adapter of Codex ends a failed turn like any other, and says so only here.
      const status = fieldsOf(fieldsOf(update._meta?.codex).threadStatus).type;
      if (status) this.hasSystemError ||= status === 'systemError';
    } else if (update.sessionUpdate === 'plan') {
      transcript.progress();
    }
  }

  private beginParagraph(): void {
    this.lastMessage = '';
    this.transcript.paragraph();
  }

  /** Only this one call is ever allowed: the user's own settings decide what is allowed always. */
  private async decide({
    toolCall,
    options,
  }: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    const id = labelOf(toolCall.toolCallId);
    const tool = labelOf(toolCall.title) || this.transcript.toolName(id) || 'A tool';
    const subject = subjectOf(toolCall.rawInput);
    const whole = tool.includes(subject) ? tool : `${tool}: ${subject}`;
    const detail =
      whole.length > MAX_QUESTION_LENGTH ? `${whole.slice(0, MAX_QUESTION_LENGTH - 1)}…` : whole;
    // While a person decides, the silence is no stall.
    this.tell(() => this.transcript.openTool('tool_start', id, tool));
    const asking = {
      ...this.parts.job,
      detail,
      hook: 'permission',
      signal: this.over.signal,
    } as const;
    const isAllowed =
      (await askOrRejoin(asking, toolCall.rawInput).catch(() => undefined))?.status === 'allowed';
    if (!isAllowed)
      this.tell(() => {
        this.transcript.refuse(id, { tool, detail: subject });
        this.transcript.closeTool(id);
      });
    const chosen = options.find(({ kind }) => kind === (isAllowed ? 'allow_once' : 'reject_once'));
    return {
      outcome: chosen
        ? { outcome: 'selected', optionId: chosen.optionId }
        : { outcome: 'cancelled' },
    };
  }

  private finish(reply: PromptResponse): void {
    const { transcript, lastMessage } = this;
    const usage = fieldsOf(fieldsOf(reply).usage);
    const [inputTokens, outputTokens, cachedTokens] = [
      countOf(usage.inputTokens),
      countOf(usage.outputTokens),
      countOf(usage.cachedReadTokens),
    ];
    transcript.meter.countTotal({ inputTokens, outputTokens, cachedTokens, costUsd: null });
    if (this.hasSystemError) transcript.fail(failureOf(lastMessage));
    else if (reply.stopReason === 'end_turn') transcript.succeedIfWorked(lastMessage || undefined);
    else
      transcript.fail({
        error: `The agent stopped early (${labelOf(reply.stopReason)}).`,
        transient: false,
      });
  }

  /** Any other error means that the agent has gone, and the stream then ends without a result. */
  private fail(error: unknown): void {
    if (!(error instanceof RequestError)) return;
    const { code, data } = error;
    const { errorKind, details } = fieldsOf(data);
    const advice = code === LOGIN_NEEDED && 'Sign in to the agent, and retry.';
    const message = [messageOf(error), labelOf(details), advice].filter(Boolean).join(' ');
    this.transcript.fail(failureOf(message, errorKind, code >= 400 && code < 600 ? code : 0));
  }
}
