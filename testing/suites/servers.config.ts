import { suite } from './suite.ts';

// Of the tests that `npm test` runs embedded, those that lean on the database and the queues run again here.
const AGAIN = process.env.PROVE ? '*' : 'scheduler';

export default suite([`apps/{api,worker}/test/${AGAIN}.test.ts`, '{libs,apps}/*/test/**/*.servers.ts'], {
  TEST_ON_SERVERS: '1',
});
