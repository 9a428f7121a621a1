// Builds dist/: the library with its types by tsc, and the command by esbuild.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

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
const results = await Promise.all([
  build({ ...common, entryPoints: ['cli/emit-main.ts'], outfile: 'dist/emit.cjs', format: 'cjs' }),
  build({
    ...common,
    entryPoints: {
      main: 'cli/main.ts',
      hook: 'cli/hook-main.ts',
      watchdog: 'agents-bridge/headless/process/watchdog.ts',
    },
    outdir: 'dist',
    format: 'esm',
    splitting: true,
    // These are native, read their own location, or are loaded only by the long-running roles.
    external: ['aedes', 'ioredis', 'libsql', 'pino', 'prom-client', 'ws', 'write-file-atomic'],
    banner: {
      js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
    },
  }),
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
copyFileSync('cli/bin.cjs', 'dist/jobwire.cjs');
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
