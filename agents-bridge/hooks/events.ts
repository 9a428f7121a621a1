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
import { hookHabitsOf } from './agents.ts';

export const MAX_DESCRIPTION_BYTES = 500;
/** The tags in which a CLI wraps what it tells its own model, such as `<task-notification>`. */
const CLI_TAG = /^\s*<(?!command-)(\w+[-_])+(notification|message|reminder|prompt)[\s>]/;

type Facts =
  /** `by` is null where the input does not show who speaks. */
  | { readonly type: 'prompt'; readonly text: string; readonly by: 'user' | 'cli' | null }
  | { readonly type: 'tool'; readonly tool: string; readonly finished: boolean }
  | {
      readonly type: 'permission';
      readonly description: string;
      readonly canDecide: boolean;
      readonly input?: unknown;
    }
  | {
      readonly type: 'turn_ended';
      readonly lastMessage: string;
      /** A hook has already made this turn carry on; doing so again would loop. */
      readonly stopHookActive: boolean;
      /** The ids of the background tasks and timers that will wake the agent. */
      readonly awaited: readonly string[];
      /** The prompts that those timers will send. */
      readonly scheduled: readonly string[];
    }
  | ({ readonly type: 'turn_failed' } & Failure)
  | { readonly type: 'interrupted' }
  | { readonly type: 'session_ended' }
  | { readonly type: 'other' };

/** What the agent left out is `''`. */
export type HookEvent<Type = Facts['type']> = Extract<Facts, { type: Type }> & {
  readonly sessionId: string;
  /** Sub-agents have the session id of their parent. */
  readonly bySubagent: boolean;
  readonly promptId: string;
  readonly transcript: string;
};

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

function turnEnded(input: Fields, lastMessage: unknown): Facts {
  const isOver = (task: Fields): boolean =>
    /^(completed|failed|cancelled|killed|stopped)$/.test(textOf(task.status));
  const tasks = listOf(input.background_tasks).filter((task) => !isOver(task));
  const timers = listOf(input.session_crons ?? input.crons).filter((one) => one.enabled !== false);
  return {
    type: 'turn_ended',
    lastMessage: textOf(lastMessage),
    stopHookActive: input.stop_hook_active === true,
    awaited: [...tasks, ...timers].map(({ id }) => labelOf(id)),
    scheduled: timers.map(({ prompt }) => textOf(prompt).trim()),
  };
}

function prompt(agent: string, input: Fields): Facts {
  const text = textOf(input.prompt);
  if (input.submitted_prompt) return { type: 'prompt', text, by: 'user' };
  const byCli = CLI_TAG.test(text) || (hookHabitsOf(agent).sendsEmptyPrompts && text === '');
  return { type: 'prompt', text, by: byCli ? 'cli' : null };
}

function notification(input: Fields): Facts {
  const kind = input.notification_type;
  if (kind !== 'ToolPermission' && kind !== 'permission_prompt') return { type: 'other' };
  const description = describe(labelOf(input.message), subjectOf(input.details));
  return { type: 'permission', description, canDecide: false };
}

function factsOf(agent: string, input: Fields): Facts {
  const tool = labelOf(input.tool_name);
  switch (input.hook_event_name) {
    case 'UserPromptSubmit':
    case 'BeforeAgent':
      return prompt(agent, input);
    case 'PreToolUse':
    case 'BeforeTool':
      return { type: 'tool', tool, finished: false };
    case 'PostToolUse':
    case 'PostToolUseFailure':
    case 'AfterTool':
      return { type: 'tool', tool, finished: true };
    case 'PermissionRequest': {
      const description = describe(tool, subjectOf(input.tool_input));
      return {
        type: 'permission',
        description,
        canDecide: !hookHabitsOf(agent).cannotDecide,
        input: input.tool_input,
      };
    }
    case 'Notification':
      return notification(input);
    case 'Stop':
    case 'AfterAgent': {
      const ending = hookHabitsOf(agent).turnEnding?.(input) ?? {
        answer: input.last_assistant_message,
      };
      if ('error' in ending) return { type: 'turn_failed', ...failureOf(ending.error) };
      return turnEnded(input, ending.answer);
    }
    case 'StopFailure': {
      const message = textOf(input.error_details) || input.last_assistant_message;
      return { type: 'turn_failed', ...failureOf(message, input.error) };
    }
    case 'Interrupt':
      return { type: 'interrupted' };
    case 'SessionEnd':
      return { type: 'session_ended' };
    default:
      return { type: 'other' };
  }
}

/** Reads what an agent gave its hook on stdin. Anything unreadable is `other`. */
export function parseHookInput(agent: string, text: string): HookEvent {
  const input = fieldsOf(parseFields(text));
  return {
    ...factsOf(agent, input),
    sessionId: labelOf(input.session_id),
    bySubagent: Boolean(input.agent_id),
    promptId: labelOf(input.prompt_id),
    transcript: textOf(input.transcript_path),
  };
}

/** The stdout that answers `turn_ended` by making the agent carry on, prompted with `reason`. */
export function carryOnOutput(agent: string, reason: string): string {
  return `${JSON.stringify({ decision: hookHabitsOf(agent).refusal ?? 'block', reason })}\n`;
}

export type PermissionDecision =
  { readonly behavior: 'allow' } | { readonly behavior: 'deny'; readonly message: string };

/** The stdout that answers `permission`. */
export function permissionOutput(agent: string, decision: PermissionDecision): string {
  if (hookHabitsOf(agent).cannotDecide) return '';
  const hookSpecificOutput = { hookEventName: 'PermissionRequest', decision };
  return `${JSON.stringify({ hookSpecificOutput })}\n`;
}
