import { failureOf } from '../../headless/decoders/failure.ts';
import {
  countOf,
  type Fields,
  fieldsOf,
  labelOf,
  subjectOf,
  textOf,
} from '../../headless/decoders/fields.ts';
import type { Transcript } from '../../headless/decoders/transcript.ts';
import type { AgentStream } from '../agent.ts';
import { optionValue } from '../options.ts';

/** OpenCode tells of a tool call only once it is over. */
function readTool(transcript: Transcript, part: Fields): void {
  const [id, tool, state] = [labelOf(part.callID), labelOf(part.tool), fieldsOf(part.state)];
  transcript.openTool('tool_start', id, tool);
  transcript.closeTool(id);
  if (/rejected permission|rule which prevents/.test(textOf(state.error)))
    transcript.refuse(id, { tool, detail: subjectOf(state.input) });
}

function countStep(transcript: Transcript, part: Fields): void {
  const tokens = fieldsOf(part.tokens);
  const cache = fieldsOf(tokens.cache);
  transcript.meter.countMessage(labelOf(part.id), {
    inputTokens: countOf(tokens.input) + countOf(cache.read) + countOf(cache.write),
    outputTokens: countOf(tokens.output) + countOf(tokens.reasoning),
    cachedTokens: countOf(cache.read),
    costUsd: countOf(part.cost) || null,
  });
}

function dialect(transcript: Transcript): (event: Fields) => void {
  let lastText = '';
  return (event) => {
    const part = fieldsOf(event.part);
    if (event.type === 'step_start') {
      lastText = '';
      transcript.openTurn();
    } else if (event.type === 'text') {
      lastText = textOf(part.text);
      transcript.paragraph();
      transcript.say(lastText);
    } else if (event.type === 'reasoning') {
      transcript.think();
    } else if (event.type === 'tool_use') {
      readTool(transcript, part);
    } else if (event.type === 'step_finish') {
      countStep(transcript, part);
      if (part.reason === 'stop') transcript.succeedIfWorked(lastText);
      else if (part.reason !== 'tool-calls')
        transcript.trouble = failureOf(`The model stopped early (${labelOf(part.reason)}).`);
    } else if (event.type === 'error') {
      const error = fieldsOf(event.error);
      const { message, statusCode } = fieldsOf(error.data);
      transcript.openTurn();
      transcript.fail(failureOf(message, error.name, countOf(statusCode)));
    }
  };
}

/** `opencode run --format json` */
export const stream: AgentStream = {
  dialect,
  programs: ['opencode', 'opencode-ai'],
  conversationField: 'sessionID',
  isAskedFor: (options) => options.includes('run') && optionValue(options, ['--format']) === 'json',
  isOwnEvent: (event) => event.type === 'step_start' && 'sessionID' in event,
  // A call that was under way is never told of, so none can be ruled out.
  hasUnseenToolCall: async () => true,
};
