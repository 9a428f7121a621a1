import { claude } from '../agents/claude/hooks.ts';
import { codex } from '../agents/codex/hooks.ts';
import { gemini } from '../agents/gemini/hooks.ts';
import { qwen } from '../agents/qwen/hooks.ts';
import type { Binding } from './bindings.ts';
import type { HookEvent } from './events.ts';

export const HOOK_AGENTS = ['claude', 'codex', 'gemini', 'qwen'] as const;
export type HookAgent = (typeof HOOK_AGENTS)[number];

/** Where an agent lists the shell commands that run without asking, and how it spells a prefix. */
export interface AllowList {
  readonly path: readonly string[];
  readonly before: string;
  readonly after: string;
}

/** A file of our own for the rule, under the user's folder. */
export interface PolicyFile {
  readonly policyFile: string;
}

/** What jobwire knows of one agent's hooks. */
export interface AgentHooks {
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
}

export const AGENT_HOOKS: Record<HookAgent, AgentHooks> = { claude, codex, gemini, qwen };
