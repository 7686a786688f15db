import { mergeConfig } from 'vitest/config';
import { suite } from './suite.ts';

// One benchmark at a time, so that each has the machine to itself.
export default mergeConfig(suite(['bench/jobs/*.bench.ts'], { TEST_ON_SERVERS: '1' }), {
  test: { fileParallelism: false, disableConsoleIntercept: true, testTimeout: 600_000 },
});
