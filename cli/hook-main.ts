import { AGENTS } from '../agents-bridge/agents/agent.ts';
import { AWAIT_QUIET, awaitQuiet, handleHook } from '../agents-bridge/hooks/handler.ts';
import { readTextFile } from '../client/text-file.ts';

/** The input holds what a tool gave back, which may be pictures. */
const MAX_INPUT_BYTES = 64 * 1024 * 1024;

// Agents run this, and take any failure or stray output for an instruction. So it has neither.
async function answer(): Promise<string> {
  const [agent = '', option, sessionId = '', atMs] = process.argv.slice(3);
  if (!AGENTS.get(agent)?.hookHabits) return '';
  if (option === AWAIT_QUIET) return awaitQuiet(agent, sessionId, Number(atMs)).then(() => '');
  return readTextFile('-', '', MAX_INPUT_BYTES)
    .then((input) => handleHook(agent, input, Number(option) || undefined))
    .catch(() => '');
}

void answer().then((output) => process.stdout.write(output, () => process.exit(0)));
