import { JobwireError } from '../../protocol/errors.ts';
import { AGENTS, partsOf } from '../agents/agent.ts';
import type { Fields } from '../headless/decoders/fields.ts';
import type { Binding } from './bindings.ts';
import type { HookEvent } from './events.ts';

/** Where an agent lists the shell commands that run without asking, and how it spells a prefix. */
export interface AllowList {
  readonly path: readonly string[];
  readonly before: string;
  readonly after: string;
}

/** A file of our own for the rule, under the user's folder. */
export interface PolicyFile {
  readonly policyFile: string;
  /** Leaves a policy that allows `command`, or none. Says whether that changed anything. */
  setPolicy(path: string, command: string | null): Promise<boolean>;
}

/** Where an agent's settings are, and how they hold hooks. */
export interface HookSettings {
  /** The folder's name under a home or a project. */
  readonly folder: string;
  readonly homeVariable: string;
  /** The variable stands in for HOME, and not for the folder itself. */
  readonly variableIsParent?: true;
  readonly userFile: string;
  readonly projectFile: string;
  readonly events: readonly string[];
  readonly timeoutUnitMs: number;
  /** Or the reason why it gets no rule. */
  readonly allowList: AllowList | PolicyFile | string;
  /** What the user has to do before changed hooks run. */
  readonly nextStep: string;
  /** The file with its MCP servers, if that is not `userFile`. `folder` is where `userFile` is. */
  mcpPath?(folder: string, env: NodeJS.ProcessEnv): string;
  /** What its entry for an MCP server needs besides the command. */
  readonly mcpFields?: Readonly<Record<string, string>>;
}

/** Where an agent's hooks behave otherwise than those of Claude Code. */
export interface HookHabits {
  /** The word with which a hook refuses a stop, if that is not `block`. */
  readonly refusal?: 'deny';
  /** Its hooks are told of a permission dialog, and cannot answer it. */
  readonly cannotDecide?: true;
  /** It calls the prompt hook, with no text, for the results of tools. */
  readonly sendsEmptyPrompts?: true;
  /** It tends its memory after a turn, with tools that pass for the agent's own. */
  readonly usesToolsAfterTurn?: true;
  /** For a CLI that sends a hook's reason for refusing a stop as a prompt, with no mark on it. */
  isOwnPrompt?(event: HookEvent<'prompt'>, known: Binding, hasPendingStop: boolean): boolean;
  /** For a CLI that does not tell its hooks of background tasks. */
  hasTaskSince?(transcript: string, atMs: number): boolean;
  /** For a CLI whose hook input does not say how a turn ended. */
  turnEnding?(input: Fields): { answer: string } | { error: string };
}

/** The agents for `hooks install` and `mcp install`. */
export const HOOK_AGENTS: readonly string[] = [...partsOf('hookSettings').keys()];

export function hookSettingsOf(agent: string): HookSettings {
  const settings = AGENTS.get(agent)?.hookSettings;
  if (settings) return settings;
  throw new JobwireError(
    'BAD_USAGE',
    `${agent} has no settings for hooks. Name one of ${HOOK_AGENTS.join(', ')}.`,
  );
}

export function hookHabitsOf(agent: string): HookHabits {
  return AGENTS.get(agent)?.hookHabits ?? {};
}
