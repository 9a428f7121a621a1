// Writes contract/ from the zod schemas and the access table. Node 20 cannot import TypeScript.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const { outputFiles } = await build({
  entryPoints: ['broker/contract.ts'],
  bundle: true,
  platform: 'node',
  format: 'esm',
  write: false,
});
const source = Buffer.from(outputFiles[0].contents).toString('base64');
const { contractFiles } = await import(`data:text/javascript;base64,${source}`);
const files = contractFiles();

rmSync('contract', { recursive: true, force: true });
mkdirSync('contract/schemas', { recursive: true });
for (const [name, content] of Object.entries(files)) {
  writeFileSync(`contract/${name}`, `${JSON.stringify(content, null, 2)}\n`);
}
