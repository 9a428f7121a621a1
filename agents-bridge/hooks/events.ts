import { clip } from '../headless/decoders/capped-text.ts';
import { type Failure, failureOf } from '../headless/decoders/failure.ts';
import {
  type Fields,
  fieldsOf,
  labelOf,
  listOf,
  parseFields,
  subjectOf,
  textOf,
} from '../headless/decoders/fields.ts';
import type { HookAgent } from './agents.ts';
import { geminiTurnEnding } from './gemini-transcript.ts';

export const MAX_DESCRIPTION_BYTES = 500;

type Happening =
  /** Qwen Code also sends this in mid-turn, with tool results or a hook's reason as the text. */
  | { readonly type: 'prompt'; readonly text: string }
  | { readonly type: 'tool'; readonly tool: string; readonly finished: boolean }
  | { readonly type: 'permission'; readonly description: string; readonly canDecide: boolean }
  | {
      readonly type: 'turn_ended';
      readonly lastMessage: string;
      /** A hook has already made this turn carry on; doing so again would loop. */
      readonly stopHookActive: boolean;
      /** The agent has paused for background work, and has not finished. */
      readonly backgroundTasksPending: boolean;
    }
  | ({ readonly type: 'turn_failed' } & Failure)
  | { readonly type: 'interrupted' | 'session_ended'; readonly reason: string }
  | { readonly type: 'other' };

/** What the agent left out is `''`. */
export type HookEvent = Happening & { readonly sessionId: string; readonly cwd: string };

/** One line, safe to print. A person decides on it, so a cut is shown. */
function describe(...parts: string[]): string {
  const line = parts
    .filter((part) => part !== '')
    .join(': ')
    .replace(/\r?\n/g, ' ⏎ ')
    .replace(/[\p{Cc}\p{Cf}]/gu, ' ');
  const kept = clip(line, MAX_DESCRIPTION_BYTES - Buffer.byteLength('…'));
  return kept === line ? line : `${kept}…`;
}

function turnEnded(input: Fields, lastMessage: unknown): Happening {
  const isOver = (task: Fields): boolean =>
    /^(completed|failed|cancelled|killed|stopped)$/.test(textOf(task.status));
  return {
    type: 'turn_ended',
    lastMessage: textOf(lastMessage),
    stopHookActive: input.stop_hook_active === true,
    backgroundTasksPending: !listOf(input.background_tasks).every(isOver),
  };
}

function notification(input: Fields): Happening {
  const kind = input.notification_type;
  if (kind !== 'ToolPermission' && kind !== 'permission_prompt') return { type: 'other' };
  const description = describe(labelOf(input.message), subjectOf(input.details));
  return { type: 'permission', description, canDecide: false };
}

function happeningOf(agent: HookAgent, input: Fields): Happening {
  const tool = labelOf(input.tool_name);
  switch (input.hook_event_name) {
    case 'UserPromptSubmit':
    case 'BeforeAgent':
      return { type: 'prompt', text: textOf(input.prompt) };
    case 'PreToolUse':
    case 'BeforeTool':
      return { type: 'tool', tool, finished: false };
    case 'PostToolUse':
    case 'PostToolUseFailure':
    case 'AfterTool':
      return { type: 'tool', tool, finished: true };
    case 'PermissionRequest': {
      const description = describe(tool, subjectOf(input.tool_input));
      return { type: 'permission', description, canDecide: agent !== 'gemini' };
    }
    case 'Notification':
      return notification(input);
    case 'Stop':
      return turnEnded(input, input.last_assistant_message);
    case 'AfterAgent': {
      const ending = geminiTurnEnding(input);
      if ('error' in ending) return { type: 'turn_failed', ...failureOf(ending.error) };
      return turnEnded(input, ending.answer);
    }
    case 'StopFailure': {
      // A subagent's failure goes back to its parent, whose turn goes on.
      if (input.agent_id) return { type: 'other' };
      const message = textOf(input.error_details) || input.last_assistant_message;
      return { type: 'turn_failed', ...failureOf(message, input.error) };
    }
    case 'Interrupt':
      return { type: 'interrupted', reason: labelOf(input.reason) };
    case 'SessionEnd':
      return { type: 'session_ended', reason: labelOf(input.reason) };
    default:
      return { type: 'other' };
  }
}

/** Reads what an agent gave its hook on stdin. Anything unreadable is `other`. */
export function parseHookInput(agent: HookAgent, text: string): HookEvent {
  const input = fieldsOf(parseFields(text));
  const origin = { sessionId: labelOf(input.session_id), cwd: textOf(input.cwd) };
  return { ...happeningOf(agent, input), ...origin };
}

/** The stdout that answers `turn_ended` by making the agent carry on, prompted with `reason`. */
export function carryOnOutput(agent: HookAgent, reason: string): string {
  return `${JSON.stringify({ decision: agent === 'gemini' ? 'deny' : 'block', reason })}\n`;
}

export type PermissionDecision =
  { readonly behavior: 'allow' } | { readonly behavior: 'deny'; readonly message: string };

/** The stdout that answers `permission`. Empty for Gemini CLI, whose hooks cannot decide. */
export function permissionOutput(agent: HookAgent, decision: PermissionDecision): string {
  if (agent === 'gemini') return '';
  const hookSpecificOutput = { hookEventName: 'PermissionRequest', decision };
  return `${JSON.stringify({ hookSpecificOutput })}\n`;
}
