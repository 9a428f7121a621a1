import { GENERIC, isCursorInBox, showsInputBox } from './generic.ts';
import type { Pane } from './multiplexer.ts';
import { identify, isBareShell, isWrapper, type Program } from './programs.ts';
import type { Reader, Readers } from './reading.ts';

/** How shells and REPLs end their prompts, and how pagers end their screens. */
const COMMAND_PROMPT =
  /(?:[$#]|(?<!\d)%|>>>|^In \[\d+\]:|^\((?:Pdb|gdb|lldb|END)\)|^irb\b.*>|^PS .*>|^\S+@\S+ .*>|^:) ?$|^➜ /;
const THEMED_PROMPT = /[❯➤▶»\ue0b0] ?$/;
/** Shells use these marks too, so they count only in a script that reads the keyboard itself. */
const CHAT_PROMPT = /[>❯›] ?$/;
/** A prompt of any shape. A footer is indented, and `›` starts a composer that has no box. */
const ANY_PROMPT = /^[^\s›](.* )?$/;

const START_ONE = 'Start an agent there, or name another pane.';

/** D3: who reads a pane's keyboard. `unproven` gets no text, and `other` not even Enter. */
export type Occupant =
  | { readonly is: 'agent'; readonly why?: undefined }
  | { readonly is: 'unproven' | 'other'; readonly why: string };

/** The text to the left of the cursor, unless the cursor is in a box such as agents draw. */
function promptOf(pane: Pane): string {
  const { screen, cursorRow, cursorColumn = 0 } = pane;
  if (cursorRow === null || isCursorInBox(pane)) return '';
  const row = screen.split('\n')[cursorRow] ?? '';
  // Wide characters make the column larger than the length.
  return cursorColumn > row.length ? `${row} ` : row.slice(0, cursorColumn);
}

function programsOf(commandLines: readonly string[]): Program[] {
  const unwrapped = commandLines.filter((line) => !isWrapper(line));
  return (unwrapped.length > 0 ? unwrapped : commandLines).map(identify);
}

/** A program that only shows another one, so that its own process says nothing. */
function relayIn({ commandLines, innerCommandLines = [] }: Pane): Program | undefined {
  const programs = programsOf(commandLines);
  // A terminal add-on with its shell and an agent with a shell for its tools look the same in `ps`.
  if (innerCommandLines.length > 0) return programs[0];
  return programs.find(({ type }) => type === 'relay');
}

/** `named`: the job gave `--agent`, which is evidence but does not outweigh what the pane shows. */
export function occupantOf(pane: Pane, reader: Reader, named: boolean, readers: Readers): Occupant {
  // No old screen or title can feign a process.
  const commandLines = pane.commandLines.filter((line) => !isWrapper(line));
  const byCommand = readers.detect({ title: '', screen: '', cursorRow: null, commandLines });
  // A multiplexer that shows neither processes nor cursor calls only its agents programs.
  const isVouchedFor = pane.cursorRow === null && pane.commandLines.length === 0;
  const isKnown = Boolean(pane.hint?.kind || byCommand) || isVouchedFor;
  if (isKnown && reader.seesComposer) return { is: 'agent' };

  const programs = programsOf(pane.commandLines);
  // An agent may keep a tool running beside it, but a pager or editor takes its keyboard.
  const other = programs.find(
    ({ type }, at) => type === 'viewer' || (type === 'tool' && at === 0 && !isKnown),
  );
  if (other)
    return { is: 'other', why: `The pane runs ${other.name}, which is no agent. ${START_ONE}` };
  if (isKnown) return { is: 'agent' };

  const relay = relayIn(pane);
  const prompt = promptOf(pane);
  const place = relay ? `behind ${relay.name}` : 'in the pane';
  const hasShell = pane.innerCommandLines?.some(isBareShell) && ANY_PROMPT.test(prompt);
  const isShell = hasShell || COMMAND_PROMPT.test(prompt) || (relay && THEMED_PROMPT.test(prompt));
  if (isShell) return { is: 'other', why: `A shell prompt shows ${place}. ${START_ONE}` };

  const byProcess = programs.some(
    ({ type }) => type === 'agent' || (type === 'script' && CHAT_PROMPT.test(prompt)),
  );
  // An agent that has exited leaves its title and its last screen above the next prompt.
  const byScreen = !ANY_PROMPT.test(prompt) && (reader !== GENERIC || showsInputBox(pane));
  const byName = named && !(reader.seesComposer && ANY_PROMPT.test(prompt));
  if ((byProcess && !relay) || byScreen || byName) return { is: 'agent' };
  const why = `Nothing shows that an agent runs ${place}. If one does, submit the job with --agent generic.`;
  return { is: 'unproven', why };
}
