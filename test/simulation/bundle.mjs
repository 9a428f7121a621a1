import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { build } from 'esbuild';

const HERE = import.meta.dirname;
const ROOT = resolve(HERE, '../..');

/** All that the production code gets in place of the real thing, besides edges/globals.ts. */
const EDGES = {
  'node:fs': 'fs.ts',
  'node:timers/promises': 'system.ts',
  'node:crypto': 'system.ts',
  'node:os': 'system.ts',
  'node:net': 'system.ts',
  'node:child_process': 'system.ts',
  'p-limit': 'p-limit.ts',
  'write-file-atomic': 'write-file-atomic.ts',
  'client/git/git.ts': 'git.ts',
  'client/git/fitness.ts': 'git.ts',
  'worktrees/candidate.ts': 'git.ts',
  'worktrees/checks.ts': 'git.ts',
  'worktrees/command.ts': 'git.ts',
  'worktrees/job-worktree.ts': 'git.ts',
  'worktrees/prepare.ts': 'git.ts',
  'worktrees/repository.ts': 'git.ts',
  'worktrees/save.ts': 'git.ts',
  'worktrees/tidy.ts': 'git.ts',
  'worktrees/user-checkout.ts': 'git.ts',
  'agents-bridge/headless/attempt.ts': 'attempt.ts',
  'agents-bridge/agents/agent.ts': 'launching.ts',
  'agents-bridge/launch/command.ts': 'launching.ts',
  'agents-bridge/launch/script.ts': 'launching.ts',
  'agents-bridge/panes/profiles/reset-time.ts': 'launching.ts',
  'client/processes/process-table.ts': 'launching.ts',
  'client/transport/persistent-session.ts': 'sockets.ts',
  'client/transport/dial.ts': 'sockets.ts',
  'client/transport/streams.ts': 'sockets.ts',
  'client/transport/greeting.ts': 'sockets.ts',
  'client/transport/publish-once.ts': 'sockets.ts',
};
/** Anything else could reach the real machine, or its clock. */
const PURE =
  /^(node:(path|events|util|querystring|buffer|stream)|zod|mqtt-packet|shlex|brace-expansion)$/;
/** Pure too, but `require` cannot load a default export, so these go into the bundle. */
const BUNDLED = ['strip-ansi', 'ansi-regex'];

const EDITS = [
  // A few jobs never make a registry busy, so what counts as busy is scaled down with them.
  { file: 'registry/engine/commit-timing.ts', find: 'BUSY_ENTRIES = 16', put: 'BUSY_ENTRIES = 2' },
  { file: 'agents-bridge/headless/back-off.ts', find: 'Math.random()', put: 'draw()' },
  { file: 'registry/rules/events.ts', find: 'as Move;', put: 'as Move; countMove(move);' },
];

function replaceEdge({ path, importer }) {
  if (!importer || importer.startsWith(HERE)) return undefined;
  const local = path.startsWith('.');
  const edge = EDGES[local ? relative(ROOT, resolve(dirname(importer), path)) : path];
  if (edge) return { path: join(HERE, 'edges', edge) };
  if (BUNDLED.includes(path)) return { path: createRequire(importer).resolve(path) };
  if (local || PURE.test(path)) return undefined;
  return { errors: [{ text: `The simulation has no stand-in for ${path}. Add one to EDGES.` }] };
}

function edited({ file, find, put }) {
  const source = readFileSync(join(ROOT, file), 'utf8');
  const parts = source.split(find);
  if (parts.length === 2) return parts.join(put);
  throw new Error(
    `${file} has ${find} ${parts.length - 1} times, not once. Update plants.mjs or EDITS.`,
  );
}

/** The simulation and the production code that it runs, as one CommonJS text. */
export async function bundle(plant) {
  const edits = [...EDITS, ...(plant ? [plant] : [])].map((edit) => [edit.file, edited(edit)]);
  const setup = (hooks) => {
    hooks.onResolve({ filter: /./ }, replaceEdge);
    for (const [file, contents] of edits)
      hooks.onLoad({ filter: RegExp(`/${file}$`) }, () => ({ contents, loader: 'ts' }));
  };
  const { outputFiles } = await build({
    entryPoints: [join(HERE, 'run.ts')],
    inject: [join(HERE, 'edges/globals.ts')],
    plugins: [{ name: 'edges', setup }],
    bundle: true,
    packages: 'external',
    platform: 'node',
    write: false,
    logLevel: 'silent',
  });
  return outputFiles[0].text;
}
