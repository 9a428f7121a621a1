import { failureOf } from '../../headless/decoders/failure.ts';
import { type Fields, fieldsOf, labelOf, textOf } from '../../headless/decoders/fields.ts';
import type { Transcript } from '../../headless/decoders/transcript.ts';
import { inclusiveUsage } from '../../headless/decoders/usage.ts';
import type { AgentStream } from '../agent.ts';
import { asksForStreamJson } from '../claude/stream.ts';

/** Headless, a tool that would need approval is withheld, and so "not registered". */
const REFUSALS = ['policy_violation', 'tool_not_registered'];

function dialect(transcript: Transcript): (event: Fields) => void {
  return (event) => {
    const id = labelOf(event.tool_id);
    const error = fieldsOf(event.error);
    if (/^(init|message|tool_use)$/.test(textOf(event.type))) transcript.openTurn();
    if (event.type === 'message' && event.role === 'assistant') {
      transcript.say(textOf(event.content));
    } else if (event.type === 'tool_use') {
      transcript.paragraph();
      transcript.openTool('tool_start', id, labelOf(event.tool_name));
    } else if (event.type === 'tool_result') {
      if (REFUSALS.includes(textOf(error.type))) {
        const tool = transcript.toolName(id) ?? '';
        transcript.refuse(id, { tool, detail: labelOf(error.message) });
      }
      transcript.closeTool(id);
    } else if (event.type === 'error') {
      // A warning is all that parts an answer which a hook refused from the next one.
      transcript.paragraph();
      if (event.severity === 'error') transcript.trouble = failureOf(event.message);
    } else if (event.type === 'result') {
      transcript.meter.countTotal(inclusiveUsage(event.stats, 'cached'));
      // An error that nothing followed ended the run, whatever the status says.
      const failure = event.error ? failureOf(error.message, error.type) : transcript.trouble;
      if (event.status === 'success' && !failure) transcript.succeedIfWorked();
      else transcript.fail(failure ?? failureOf(''));
    }
  };
}

/** `gemini -p --output-format stream-json` */
export const stream: AgentStream = {
  dialect,
  programs: ['gemini', 'gemini-cli'],
  conversationField: 'session_id',
  isAskedFor: asksForStreamJson,
  isOwnEvent: (event) => event.type === 'init' && 'session_id' in event && 'model' in event,
};
