import { defineConfig, mergeConfig } from 'vitest/config';
import { suite } from './suite.ts';

// The long form of each proof. One named `NAME.proof.SUITE.ts` has a quick form in that suite too, and one named
// `NAME.proof.ts` has none.
export default mergeConfig(
  suite(['{libs,apps}/*/test/**/*.proof{,.*}.ts'], { PROVE: '1', TEST_ON_SERVERS: '1' }),
  defineConfig({ test: { testTimeout: 3_600_000, reporters: ['verbose'] } }),
);
