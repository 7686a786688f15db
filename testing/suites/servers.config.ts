import { suite } from './suite.ts';

export default suite(['apps/{api,worker}/test/**/*.test.ts', '{libs,apps}/*/test/**/*.servers.ts'], {
  TEST_ON_SERVERS: '1',
});
