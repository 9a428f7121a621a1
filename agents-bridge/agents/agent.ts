import type { Fields } from '../headless/decoders/fields.ts';
import type { Dialect } from '../headless/decoders/transcript.ts';
import type { HookHabits, HookSettings } from '../hooks/agents.ts';
import * as all from './index.ts';

/** All that jobwire knows of one agent CLI. Only the profile is needed. */
export interface Agent {
  /** How to read its screen. docs/reference/profiles.md has the format. */
  readonly profile: unknown;
  /** Where its settings keep hooks, if `hooks install` can put them there. */
  readonly hookSettings?: HookSettings;
  readonly hookHabits?: HookHabits;
  readonly stream?: AgentStream;
  /** Loaded only by a bridge, so that a hook starts fast. */
  readonly launch?: () => Promise<{ prepare: Prepare }>;
  /** The arguments that let it edit its workdir unasked, which `jobwire init` suggests. */
  readonly editArgs?: readonly string[];
  /** The arguments with which it speaks the Agent Client Protocol. */
  readonly acpArgs?: readonly string[];
}

/** What it prints when it runs headless. */
export interface AgentStream {
  readonly dialect: Dialect;
  /** The names of its program and its package. */
  readonly programs: readonly string[];
  /** The field of its first events that holds the conversation's id. */
  readonly conversationField: string;
  isAskedFor(options: readonly string[]): boolean;
  /** Whether no other agent's stream has such an event. */
  isOwnEvent?(event: Fields): boolean;
  /** For a stream that leaves out some of the tool calls. */
  hasUnseenToolCall?(conversation: string, env: NodeJS.ProcessEnv, cwd: string): Promise<boolean>;
}

export interface LaunchRequest {
  /** The user's own arguments. */
  readonly args: readonly string[];
  /** Headless, it reads its prompt on stdin and prints its stream. */
  readonly headless: boolean;
  /** The conversation to resume. */
  readonly conversation: string | null;
  readonly workdir: string;
  readonly env: NodeJS.ProcessEnv;
  /** A private folder for settings that hold for this launch alone. */
  readonly folder: string;
  /** How to start this jobwire. */
  readonly self: readonly string[];
}

/** S2: the arguments and variables with which it comes up with no dialog, with hooks and the right to `emit`. */
export type Prepare = (
  request: LaunchRequest,
) => Promise<{ args: readonly string[]; env?: Readonly<Record<string, string>> }>;

export const AGENTS: ReadonlyMap<string, Agent> = new Map(Object.entries(all));

/** One part of each agent that has it, by the agent's name. */
export function partsOf<Part extends keyof Agent>(
  part: Part,
): Map<string, NonNullable<Agent[Part]>> {
  return new Map(
    [...AGENTS].flatMap(([name, agent]) => (agent[part] ? [[name, agent[part]] as const] : [])),
  );
}
