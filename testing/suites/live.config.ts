import { suite } from './suite.ts';

export default suite(['apps/*/test/**/*.live.ts'], { TEST_ON_SERVERS: '1' });
