import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['{libs,apps}/*/test/**/*.test.ts'],
    // Many tests spend their time waiting for a service.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    testTimeout: process.env.PROVE ? 3_600_000 : 120_000,
    hookTimeout: 120_000,
    // The test tables have a LOCAL timeline, and their writers ran in UTC.
    env: { TZ: 'UTC' },
  },
});
