// Writes the bytecode that cli/chunks.cjs reads.
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { BYTECODE, scriptOf } from '../cli/chunks.cjs';

/** Bytecode is three times the size of its source, so what seldom starts goes without. */
const STARTS_OFTEN = /^cli\/(commands\/|parts\/|(emit-|hook-|runner-)?main)|^store\/sqlite/;

/** `outputs` is that part of esbuild's metafile. */
export function precompile(outputs) {
  const paths = new Set(
    Object.keys(outputs).filter((path) => STARTS_OFTEN.test(outputs[path].entryPoint ?? '')),
  );
  for (const path of paths) {
    for (const { path: next, kind, external } of outputs[path].imports) {
      if (kind === 'import-statement' && !external) paths.add(next);
    }
  }
  const folder = join('dist', BYTECODE);
  mkdirSync(folder, { recursive: true });
  for (const path of paths) {
    // Every function is compiled now. V8 takes bytecode only under the flags it was saved with.
    setFlagsFromString('--no-lazy');
    const script = scriptOf(path);
    setFlagsFromString('--lazy');
    writeFileSync(join(folder, basename(path)), script.createCachedData());
  }
}
