import { suite } from './suite.ts';

export default suite(['{libs,apps}/*/test/**/*.live.ts'], { TEST_ON_SERVERS: '1' });
