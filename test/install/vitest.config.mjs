import { defineConfig } from 'vitest/config';

// Each of these installs every development dependency and builds, which takes a minute or more.
export default defineConfig({
  test: { include: ['test/install/*.long.ts'], testTimeout: 600_000, hookTimeout: 60_000 },
});
