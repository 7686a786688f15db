import { mergeConfig } from 'vitest/config';
import { suite } from '../../testing/suites/suite.ts';

export default mergeConfig(suite(['bench/ingestion/*.bench.ts'], { TEST_ON_SERVERS: '1' }), {
  test: { disableConsoleIntercept: true, testTimeout: 1_800_000, hookTimeout: 600_000 },
});
