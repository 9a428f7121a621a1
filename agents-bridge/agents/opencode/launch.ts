import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { join as quote } from 'shlex';
import { parseFields } from '../../headless/decoders/fields.ts';
import type { Prepare } from '../agent.ts';

/** OpenCode has plugins in place of hooks. This one calls our hook with the input that Claude Code would give. */
function pluginFor(self: readonly string[]): string {
  return `import { execFile } from 'node:child_process';
const [node, ...args] = ${JSON.stringify([...self, 'hook', 'opencode'])};
const hook = (hook_event_name, session_id, more) => new Promise((resolve) => {
  const child = execFile(node, args, { timeout: 10000 }, (_error, output) => resolve(output));
  child.stdin.on('error', () => {}).end(JSON.stringify({ hook_event_name, session_id, ...more }));
});
export const jobwire = async ({ client }) => {
  const lastText = new Map();
  const failed = new Set();
  return {
    async config(config) {
      const all = typeof config.permission === 'string' ? { '*': config.permission } : config.permission;
      const bash = typeof all?.bash === 'string' ? { '*': all.bash } : all?.bash;
      config.permission = { ...all, bash: { ...bash, ${JSON.stringify(`${quote([...self, 'emit'])} *`)}: 'allow' } };
    },
    async 'chat.message'({ sessionID }, { parts }) {
      failed.delete(sessionID);
      lastText.delete(sessionID);
      await hook('UserPromptSubmit', sessionID, { prompt: parts.map((part) => part.text ?? '').join('') });
    },
    async 'tool.execute.before'({ sessionID, tool }, { args }) {
      await hook('PreToolUse', sessionID, { tool_name: tool, tool_input: args });
    },
    async 'experimental.text.complete'({ sessionID }, { text }) {
      lastText.set(sessionID, text);
    },
    async event({ event: { type, properties } }) {
      const id = properties?.sessionID;
      if (type === 'session.error') {
        failed.add(id);
        const { name, data } = properties.error ?? {};
        await hook(name === 'MessageAbortedError' ? 'Interrupt' : 'StopFailure', id, { error: name, error_details: data?.message });
      } else if (type === 'session.idle' && !failed.has(id)) {
        const output = await hook('Stop', id, { last_assistant_message: lastText.get(id) });
        if (output) await client.session.promptAsync({ path: { id }, body: { parts: [{ type: 'text', text: JSON.parse(output).reason }] } });
      }
    },
  };
};
`;
}

export const prepare: Prepare = async (request) => {
  const { args, conversation, folder, self } = request;
  const all = [...args, ...(conversation ? ['--session', conversation] : [])];
  if (request.headless) return { args: ['run', ...all, '--format', 'json'] };
  const path = join(folder, 'plugin.js');
  await writeFile(path, pluginFor(self));
  const own = parseFields(request.env.OPENCODE_CONFIG_CONTENT ?? '');
  const plugin = [own?.plugin ?? [], pathToFileURL(path).href].flat();
  return { args: all, env: { OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...own, plugin }) } };
};
