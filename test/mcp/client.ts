import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import type { World } from '../support/world.ts';

/** The official client, on a server that is started as an agent's settings would say. */
export async function mcpClient(world: World, more: string[] = [], entry = {}) {
  const [command, ...bin] = world.bin;
  const client = new Client({ name: 'test', version: '1' });
  const server = { command, args: [...bin, 'mcp', ...more], env: world.env as any, ...entry };
  await client.connect(new StdioClientTransport({ ...server, cwd: world.workdir }));
  world.defer(() => client.close());
  const call = async (name: string, input = {}) => {
    const { content, isError }: any = await client.callTool({ name, arguments: input });
    const value = JSON.parse(content[0].text);
    if (Boolean(isError) !== 'error' in value) throw new Error(`isError is ${isError}`);
    return value;
  };
  return { client, call };
}
