import type { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { CommandOptions, Exit, RunningCommand } from '../../client/processes/command.ts';
import { startCommand } from '../../client/processes/command.ts';
import type { Limits } from '../../protocol/limits.ts';
import type { Run } from '../../protocol/runs.ts';
import { sumUsage, tokensOf, type Usage } from '../../protocol/usage.ts';
import { AGENTS } from '../agents/agent.ts';
import type { AcpClient, AcpParts } from './acp.ts';
import type { Beats } from './beats.ts';
import type { Decoder, StreamEvent, StreamResult } from './decoders/events.ts';
import { createDecoder } from './decoders/index.ts';
import { type PartialWork, StallWatch, type StreamStalledError } from './stall-watch.ts';

/** Enough of a stream to hold the id of its conversation. */
const HEAD_LENGTH = 64 * 1024;

export type Budget = 'max_tokens' | 'max_cost';

/** All that is known of an attempt. */
export interface Ending {
  readonly exit: Exit;
  readonly result: StreamResult | undefined;
  /** The agent was waiting for background work after that result, which may thus be a draft. */
  readonly waited: boolean;
  readonly work: PartialWork;
  /** It showed any progress before its result. */
  readonly hasWorked: boolean;
  readonly usage: Usage | undefined;
  /** Why the runner stopped the command, if it did. */
  readonly stall: StreamStalledError | undefined;
  readonly overBudget: Budget | undefined;
}

export interface AttemptParts extends Pick<AcpParts, 'job' | 'conversation' | 'onConversation'> {
  readonly run: Run;
  readonly limits: Limits;
  /** What earlier attempts have used. */
  readonly spent: Usage | null;
  readonly beats: Pick<Beats, 'stderr' | 'progress' | 'usage' | 'stall' | 'sendSoon'>;
  readonly stdout: Writable;
  readonly command: CommandOptions;
}

export function overBudget(run: Run, usage: Usage | null): Budget | undefined {
  if (tokensOf(usage) > (run.max_tokens ?? Infinity)) return 'max_tokens';
  return (usage?.cost_usd ?? 0) > (run.max_cost_usd ?? Infinity) ? 'max_cost' : undefined;
}

/** One run of the command: its output is passed on, decoded and watched. */
export class Attempt {
  private readonly watch: StallWatch;
  private decoder: Pick<Decoder, 'push' | 'graceMs'> | undefined;
  private head = '';
  private conversation: string | undefined;
  private hasWorked = false;
  private command: RunningCommand | undefined;
  private stopped = false;
  private waited = false;
  private result: StreamResult | undefined;
  private usage: Usage | undefined;
  private stall: StreamStalledError | undefined;
  private overBudget: Budget | undefined;

  constructor(private readonly parts: AttemptParts) {
    const limits = {
      stallTimeoutMs: parts.limits.stall_timeout_ms,
      firstOutputTimeoutMs: parts.run.first_output_timeout_ms,
    };
    this.watch = new StallWatch(limits, (error) => this.onStall(error));
  }

  async run(): Promise<Ending> {
    const { run, stdout } = this.parts;
    const onStderr = (chunk: Buffer): void => {
      this.parts.beats.stderr(chunk);
      // An agent's stderr is retry notices. A plain command's is as much its work as its stdout.
      if (run.format === 'text') this.take([{ type: 'progress' }]);
    };
    const client = run.format === 'acp' ? await this.openAcp() : undefined;
    const decoder = client ?? createDecoder(run.format);
    this.decoder = decoder;
    const input = client?.output ?? this.parts.command.input;
    const command = await startCommand(run.argv, { ...this.parts.command, input, onStderr });
    this.command = command;
    if (this.stopped) this.stop();
    this.watch.resume();
    for await (const chunk of command.stdout) {
      this.watch.pause();
      this.findConversation(chunk);
      this.take(decoder.push(chunk));
      // A reader that has gone is no reason to lose the job, so a failed write is passed over.
      await new Promise((resolve) => stdout.write(chunk, resolve));
      this.watch.resume();
    }
    const exit = await command.exited;
    this.watch.pause();
    this.take(await decoder.end());
    const stream = {
      result: this.result,
      waited: this.waited,
      hasWorked: this.hasWorked,
      usage: this.usage,
    };
    const stopped = { stall: this.stall, overBudget: this.overBudget };
    return this.withUnseenTools({ exit, work: this.watch.work, ...stream, ...stopped });
  }

  signal(name: NodeJS.Signals): void {
    if (this.command) this.command.signal(name);
    else this.stop();
  }

  stop(): void {
    this.stopped = true;
    void this.command?.stop();
  }

  private async openAcp(): Promise<AcpClient> {
    const { AcpClient } = await import('./acp.ts');
    const prompt = await text(this.parts.command.input ?? process.stdin);
    return new AcpClient({ ...this.parts, prompt, onEvents: (events) => this.take(events) });
  }

  private findConversation(chunk: Buffer): void {
    const field = AGENTS.get(this.parts.run.format)?.stream?.conversationField;
    if (!field || this.conversation || this.head.length > HEAD_LENGTH) return;
    this.head += chunk.subarray(0, HEAD_LENGTH);
    this.conversation = new RegExp(`"${field}":\\s*"([\\w-]+)"`).exec(this.head)?.[1];
    if (this.conversation) this.parts.onConversation?.(this.conversation);
  }

  private async withUnseenTools(ending: Ending): Promise<Ending> {
    const { run, command } = this.parts;
    const couldRetry = run.retries > 0 && !ending.result?.ok && !ending.work.unsafeToRetry;
    const hasUnseen = AGENTS.get(run.format)?.stream?.hasUnseenToolCall;
    if (!hasUnseen || !couldRetry || !this.conversation) return ending;
    const { env = process.env, cwd = '.' } = command;
    const unsafeToRetry = await hasUnseen(this.conversation, env, cwd);
    return { ...ending, work: { ...ending.work, unsafeToRetry } };
  }

  private take(events: readonly StreamEvent[]): void {
    this.watch.note(events, this.decoder?.graceMs());
    for (const event of events) {
      if (event.type === 'keep_alive') continue;
      if (event.type === 'usage') {
        const { inputTokens, outputTokens, cachedTokens, costUsd } = event.usage;
        this.spend({
          input_tokens: inputTokens,
          output_tokens: outputTokens,
          cached_tokens: cachedTokens,
          cost_usd: costUsd,
        });
        continue;
      }
      this.parts.beats.progress(event.type === 'progress' ? (event.text ?? '') : '');
      if (event.type === 'tool_start') this.waited = true;
      this.hasWorked ||= event.type !== 'result';
      if (event.type !== 'result') continue;
      this.result = event;
      this.waited = false;
      this.parts.beats.sendSoon();
    }
  }

  private spend(usage: Usage): void {
    const { run, spent, beats } = this.parts;
    this.usage = usage;
    beats.usage(usage);
    this.overBudget ??= overBudget(run, sumUsage([spent, usage]));
    if (this.overBudget) this.stop();
  }

  private onStall(error: StreamStalledError): void {
    const { run, limits, beats } = this.parts;
    if (this.stopped) return;
    const ownLimit = error.phase === 'first_output' && run.first_output_timeout_ms !== undefined;
    if (this.decoder?.graceMs() !== undefined) {
      // Nothing runs and no turn has followed the result, so the command only fails to exit.
      this.waited = false;
      this.stop();
    } else if (limits.on_stall === 'fail' || ownLimit) {
      this.stall = error;
      this.stop();
    } else {
      beats.stall({ reason: error.phase, why: error.message, fails: false });
    }
  }
}
