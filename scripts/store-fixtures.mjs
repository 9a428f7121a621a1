// Writes the stored fixtures of test/fixtures/stores/1. Never run it once that format is released.
import { startVitest } from 'vitest/node';

await import('./build.mjs');
const include = ['test/data/make-fixtures.ts'];
await startVitest('test', [], { config: false, watch: false, include, testTimeout: 120_000 });
