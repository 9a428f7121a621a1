// An agent that speaks the Agent Client Protocol. The prompt says what it does.
import { Readable, Writable } from 'node:stream';
import { agent, ndJsonStream, RequestError } from '@agentclientprotocol/sdk';

const OPTIONS = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({
  kind,
  name: kind,
  optionId: `id-${kind}`,
}));
let wasLoaded = false;

const say = (client, text) =>
  client.notify('session/update', {
    sessionId: 's1',
    update: { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } },
  });

async function answer({ params, client }) {
  const [{ text }] = params.prompt;
  if (text.startsWith('Refuse')) return { stopReason: 'refusal' };
  if (text.startsWith('Log in')) throw RequestError.authRequired();
  if (text.startsWith('Nothing')) return { stopReason: 'end_turn' };
  const toolCall = { toolCallId: 't1', title: 'Run', rawInput: { command: 'rm -r build' } };
  const { outcome } = await client.request('session/request_permission', {
    sessionId: 's1',
    toolCall,
    options: OPTIONS,
  });
  await say(client, `${wasLoaded ? 'Again' : 'Got'} ${outcome.optionId}`);
  return { stopReason: 'end_turn' };
}

agent({ name: 'scripted' })
  .onRequest('initialize', () => ({ protocolVersion: 1, agentCapabilities: { loadSession: true } }))
  .onRequest('session/new', () => ({ sessionId: 's1' }))
  .onRequest('session/load', async ({ client }) => {
    wasLoaded = true;
    await say(client, 'What was said before.');
    return {};
  })
  .onRequest('session/prompt', answer)
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
