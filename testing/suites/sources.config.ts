import { suite } from './suite.ts';

export default suite(['apps/*/test/**/*.sources.ts'], { TEST_ON_SERVERS: '1' });
