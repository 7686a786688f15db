import { RefusedError } from '@laketender/common/errors';
import { normalizeLocation } from '@laketender/storage/location';
import { expect, it } from 'vitest';
import { parseLockSpec } from '../src/lock-spec.ts';
import { checkLockSpec } from '../src/open-lock.ts';
import { implicitLockPaths } from '../src/providers/zookeeper/open.ts';

it.each([
  ['zookeeper://a:1', { servers: 'a:1' }],
  ['zookeeper://a:2181,b.c:2182/hudi/my trips', { servers: 'a:2181,b.c:2182', path: '/hudi/my trips' }],
])('reads the lock %s', (text, fields) => {
  expect(parseLockSpec(text)).toEqual({ provider: 'zookeeper', ...fields });
});

it.each([
  ['zookeeper://zk:2181/a/b?security=ssl', 'The security "ssl" is not supported'],
  ['etcd://locks', 'provider etcd is not supported'],
  ['dynamodb://', 'not the name of a DynamoDB table'],
  ['dynamodb://locks/', 'Leave it out, with its slash'],
  ['dynamodb://locks/trips?region=a.example.com', 'not an AWS region'],
  ['hms://metastore:9083/sales', 'not of the form hms://HOST:PORT/DATABASE/TABLE'],
  ['hms://metastore/sales/trips', 'not of the form thrift://HOST:PORT'],
  ['zookeeper', 'HOST:PORT'],
  ['zookeeper://a/x', 'HOST:PORT'],
  ['zookeeper://a:65536', 'HOST:PORT'],
  ['zookeeper://a:1/', 'BASE_PATH'],
  ['zookeeper://a:1/x//y', 'BASE_PATH'],
  ['zookeeper://a:1/x/../y', 'BASE_PATH'],
])('refuses the lock %s', (text, words) => {
  expect(() => parseLockSpec(text)).toThrow(RefusedError);
  expect(() => parseLockSpec(text)).toThrow(words);
});

it('refuses a lock that no writer can use where the table lies', () => {
  expect(() => checkLockSpec({ provider: 'storage' }, '/t')).toThrow('only on S3, GCS and Azure');
  expect(() => checkLockSpec({ provider: 'filesystem' }, 's3://lake/t')).toThrow('does not work on S3');
  expect(() => checkLockSpec({ provider: 'filesystem', path: '/shared' }, 's3://lake/t')).not.toThrow();
});

it('derives the ZooKeeper path that Hudi 1.0.2 and 1.2.0 derive', async () => {
  expect(await implicitLockPaths(normalizeLocation('s3a://lake/trips/'))).toContain(
    '/tmp/52B6F91537859B95/lock_key',
  );
});
