// Writes the stored fixtures of a new format. It refuses to replace those that exist.
import { startVitest } from 'vitest/node';

await import('./build.mjs');
const include = ['test/data/make-fixtures.ts'];
await startVitest('test', [], { config: false, watch: false, include, testTimeout: 120_000 });
