import { text } from 'node:stream/consumers';
import { HOOK_AGENTS } from '../agents-bridge/hooks/agents.ts';
import { AWAIT_QUIET, awaitQuiet, handleHook } from '../agents-bridge/hooks/handler.ts';

// Agents run this, and take any failure or stray output for an instruction. So it has neither.
async function answer(): Promise<string> {
  const [name, option, sessionId = '', atMs] = process.argv.slice(3);
  const agent = HOOK_AGENTS.find((known) => known === name);
  if (!agent) return '';
  if (option === AWAIT_QUIET) return awaitQuiet(agent, sessionId, Number(atMs)).then(() => '');
  return handleHook(agent, await text(process.stdin), Number(option) || undefined).catch(() => '');
}

void answer().then((output) => process.stdout.write(output, () => process.exit(0)));
