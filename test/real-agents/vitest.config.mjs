import { defineConfig } from 'vitest/config';

export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === 'record' ? 'test/real-agents/record.ts' : 'test/real-agents/*.real.ts'],
    testTimeout: 300_000,
    hookTimeout: 60_000,
    fileParallelism: false,
    maxConcurrency: 4,
  },
}));
