import { text } from 'node:stream/consumers';
import { HOOK_AGENTS } from '../agents-bridge/hooks/agents.ts';
import { handleHook } from '../agents-bridge/hooks/handler.ts';

// Agents run this, and take any failure or stray output for an instruction. So it has neither.
async function answer(): Promise<string> {
  const agent = HOOK_AGENTS.find((name) => name === process.argv[3]);
  const approvalMs = Number(process.argv[4]) || undefined;
  return agent ? handleHook(agent, await text(process.stdin), approvalMs).catch(() => '') : '';
}

void answer().then((output) => process.stdout.write(output, () => process.exit(0)));
