import { type Fields, listOf, parseFields, textOf } from '../../headless/decoders/fields.ts';
import type { HookHabits, HookSettings } from '../../hooks/agents.ts';
import { isRefusedSince, tailOf } from '../../hooks/transcript.ts';

const NO_TEXT = '[no response text]';
const NO_ANSWER = { error: 'The model gave no answer.' };

function isStep(record: Fields | null): boolean {
  return !!record && ('$rewindTo' in record || /^(user|gemini|error)$/.test(textOf(record.type)));
}

/**
 * How a turn of Gemini CLI ended. Its `AfterAgent` input cannot say: it comes after a failed
 * request too, and `prompt_response` is all the turn's text, with streamed chunks repeated.
 */
function turnEnding(input: Fields): { answer: string } | { error: string } {
  const lines = tailOf(textOf(input.transcript_path)).split('\n');
  const last = parseFields(lines.findLast((line) => isStep(parseFields(line))) ?? '');
  if (!last) {
    const answer = textOf(input.prompt_response);
    return answer === NO_TEXT ? NO_ANSWER : { answer };
  }
  const parts = listOf(last.content).map((part) => (part.thought ? '' : textOf(part.text)));
  const text = textOf(last.content) + parts.join('');
  if (last.type === 'error') return { error: text };
  // The error may be written a moment after the hook starts.
  return last.type === 'gemini' && listOf(last.toolCalls).length === 0
    ? { answer: text }
    : NO_ANSWER;
}

export const hookSettings: HookSettings = {
  folder: '.gemini',
  homeVariable: 'GEMINI_CLI_HOME',
  variableIsParent: true,
  userFile: 'settings.json',
  projectFile: 'settings.json',
  events: ['BeforeAgent', 'BeforeTool', 'AfterTool', 'Notification', 'AfterAgent', 'SessionEnd'],
  timeoutUnitMs: 1,
  // One command in `tools.allowed` makes it deny every other, without asking.
  allowList: {
    policyFile: 'policies/jobwire.toml',
    setPolicy: async (path, command) => (await import('./policy-file.ts')).setPolicy(path, command),
  },
  nextStep: 'Restart any Gemini CLI that is running.',
};

export const hookHabits: HookHabits = {
  turnEnding,
  refusal: 'deny',
  cannotDecide: true,
  isOwnPrompt: ({ transcript }, { stoppedAtMs }, hasPendingStop) =>
    stoppedAtMs !== undefined && (isRefusedSince(transcript, stoppedAtMs) ?? hasPendingStop),
};
