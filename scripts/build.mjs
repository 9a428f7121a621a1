// Builds dist/: the library with its types by tsc, and the command by esbuild.
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, transform } from 'esbuild';
import { lighten } from './lighten.mjs';
import { precompile } from './precompile.mjs';

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.lib.json'], {
  stdio: 'inherit',
});

const common = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  mainFields: ['module', 'main'],
  minifyWhitespace: true,
  minifySyntax: true,
  metafile: true,
  logLevel: 'warning',
};
const OWN_URL = 'const __url=require("node:url").pathToFileURL(__filename).href;';

/**
 * Node loads CommonJS much faster than ES modules, but esbuild splits only those into chunks.
 * So they are split first, and each chunk is then turned into CommonJS.
 */
async function buildCommand(entryPoints) {
  const result = await build({
    ...common,
    entryPoints,
    splitting: true,
    outdir: 'dist',
    outExtension: { '.js': '.cjs' },
    format: 'esm',
    external: ['@photostructure/sqlite'],
    plugins: [lighten],
    write: false,
  });
  for (const { path, text } of result.outputFiles) {
    const { code } = await transform(text, {
      format: 'cjs',
      target: common.target,
      minifyWhitespace: true,
      supported: { 'dynamic-import': false },
      define: { 'import.meta.url': '__url' },
      banner: `"use strict";${text.includes('import.meta.url') ? OWN_URL : ''}`,
    });
    writeFileSync(path, code);
  }
  return result;
}

const results = await Promise.all([
  build({ ...common, entryPoints: ['cli/bin.cjs'], outfile: 'dist/jobwire.cjs' }),
  // Apart from the rest, it shares no chunk with them and loads as one file.
  buildCommand({ emit: 'cli/emit-main.ts' }),
  buildCommand({ watchdog: 'client/processes/watchdog.ts' }),
  buildCommand({ main: 'cli/main.ts', hook: 'cli/hook-main.ts', runner: 'cli/runner-main.ts' }),
  build({
    ...common,
    platform: 'browser',
    target: 'es2022',
    minify: true,
    entryPoints: ['main.tsx', 'style.css', 'index.html', 'icon.svg'].map(
      (name) => `dashboard/page/${name}`,
    ),
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: 'dist/page',
    format: 'esm',
  }),
]);
precompile(Object.assign({}, ...results.map(({ metafile }) => metafile.outputs)));
chmodSync('dist/jobwire.cjs', 0o755);

const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const packages = new Set(
  inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
);
const notices = [...packages].sort().map((folder) => {
  const { name, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  return `== ${name} (${license})\n\n${file ? readFileSync(join(folder, file), 'utf8') : ''}`;
});
writeFileSync('dist/BUNDLED-LICENSES.txt', notices.join('\n'));
