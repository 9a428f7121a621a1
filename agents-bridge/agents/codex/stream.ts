import { failureOf } from '../../headless/decoders/failure.ts';
import { type Fields, fieldsOf, labelOf, textOf } from '../../headless/decoders/fields.ts';
import type { Transcript } from '../../headless/decoders/transcript.ts';
import { inclusiveUsage } from '../../headless/decoders/usage.ts';
import type { AgentStream } from '../agent.ts';
import { sessionHasToolCall } from './session.ts';

const TOOLS = [
  'command_execution',
  'file_change',
  'mcp_tool_call',
  'collab_tool_call',
  'web_search',
];
const NOT_TOOLS = ['agent_message', 'todo_list'];

function readTool(transcript: Transcript, item: Fields, completed: boolean): void {
  const id = labelOf(item.id);
  const name = labelOf(item.tool) || labelOf(item.type);
  // A new kind of item may have side effects, but must not switch the stall clock off.
  const type = TOOLS.includes(textOf(item.type)) ? 'tool_start' : 'tool_pending';
  if (transcript.toolName(id) === undefined) transcript.openTool(type, id, name);
  else transcript.progress();
  if (!completed) return;
  transcript.closeTool(id);
  // A command that is denied its approval is not `declined`: it fails without an exit code.
  if (item.status === 'declined' || (item.status === 'failed' && item.exit_code === null)) {
    transcript.refuse(id, { tool: name, detail: labelOf(item.command) });
  }
}

function dialect(transcript: Transcript): (event: Fields) => void {
  let lastMessage = '';

  function readItem(item: Fields, completed: boolean): void {
    // An error item is a warning, and comes in runs that succeed.
    if (item.type === 'error' || item.type === undefined) return;
    if (item.type === 'agent_message' && completed) {
      lastMessage = textOf(item.text);
      transcript.paragraph();
      transcript.say(lastMessage);
    } else if (item.type === 'reasoning') {
      transcript.think();
    } else if (NOT_TOOLS.includes(textOf(item.type))) {
      transcript.progress();
    } else {
      readTool(transcript, item, completed);
    }
  }

  return (event) => {
    if (textOf(event.type).startsWith('item.')) {
      readItem(fieldsOf(event.item), event.type === 'item.completed');
    } else if (event.type === 'thread.started' || event.type === 'turn.started') {
      lastMessage = '';
      transcript.openTurn();
    } else if (event.type === 'error') {
      // Also sent for each attempt to reconnect, so only `turn.failed` is final.
      transcript.trouble = failureOf(event.message);
    } else if (event.type === 'turn.completed') {
      transcript.meter.countTotal(inclusiveUsage(event.usage, 'cached_input_tokens'));
      transcript.succeedIfWorked(lastMessage);
    } else if (event.type === 'turn.failed') {
      transcript.fail(failureOf(fieldsOf(event.error).message));
    }
  };
}

/** `codex exec --json` */
export const stream: AgentStream = {
  dialect,
  programs: ['codex'],
  conversationField: 'thread_id',
  isAskedFor: (options) =>
    options.some((option) => option === 'exec' || option === 'e') &&
    options.some((option) => option === '--json' || option === '--experimental-json'),
  isOwnEvent: ({ type }) => /^(thread|turn|item)\.(started|completed)$/.test(textOf(type)),
  hasUnseenToolCall: sessionHasToolCall,
};
