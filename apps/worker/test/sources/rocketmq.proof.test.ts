import { afterAll, beforeAll, it } from 'vitest';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { Ingesting } from '../../../../testing/sources/ingesting.ts';
import { KEYS, RocketMq } from '../../../../testing/sources/rocketmq.ts';
import { messagesOf, topicTests } from '../../../../testing/sources/topic-tests.ts';

const rocketMq = new RocketMq();
beforeAll(() => rocketMq.start(), 400_000);
afterAll(() => rocketMq.stop());
const deployment = Deployment.forThisFile().withEnv({ LAKETENDER_LEASE_SECONDS: '5' });

const sourceOf = (topic) => ({ kind: 'rocketmq', nameServers: [rocketMq.address], topic, ...KEYS });

topicTests(deployment, rocketMq, sourceOf);

it("names a wrong key, and with the right one reads each of RocketMQ's codecs", async () => {
  await rocketMq.create('packed', 1);
  const rows = ['zlib', 'lz4', 'zstd'].map((id) => ({ id, text: 'Grüße 😀 '.repeat(9000) }));
  for (const row of rows) await rocketMq.send('packed', messagesOf([row]), { codec: row.id });
  const packed = await Ingesting.start(
    deployment,
    'packed',
    { ...sourceOf('packed'), secretKey: 'wrong' },
    { key: 'id' },
  );
  await packed.failsWith('signature');
  await packed.change({ source: KEYS });
  await packed.holds(rows);
});
