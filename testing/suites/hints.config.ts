import { suite } from './suite.ts';

export default suite(['bench/hints.bench.ts'], { TEST_ON_SERVERS: '1' });
