import { dynamoDbLock } from './providers/dynamodb/provider.ts';
import { filesystemLock } from './providers/filesystem/provider.ts';
import { metastoreLock } from './providers/hive-metastore/provider.ts';
import { noLock } from './providers/none/provider.ts';
import { storageLock } from './providers/storage/provider.ts';
import { zooKeeperLock } from './providers/zookeeper/provider.ts';

/** Every lock. docs/contributing/adding-a-lock.md says how to add one. */
export const LOCK_PROVIDERS = [
  noLock,
  filesystemLock,
  storageLock,
  zooKeeperLock,
  dynamoDbLock,
  metastoreLock,
] as const;
