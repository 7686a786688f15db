import { withChangesFollowed } from './clean-refusals.ts';
import { LocalStorage } from './local/local-storage.ts';
import { parseLocation } from './location.ts';
import { Bucket } from './s3/bucket.ts';
import { S3Storage } from './s3/s3-storage.ts';
import type { Storage, WritableStorage } from './storage.ts';

export function openStorage(location: string): Storage {
  return storageAt(location);
}

export function openWritableStorage(location: string): WritableStorage {
  return withChangesFollowed(storageAt(location));
}

function storageAt(location: string): WritableStorage {
  const parsed = parseLocation(location);
  return parsed.kind === 's3'
    ? new S3Storage(new Bucket(parsed.bucket), parsed.prefix)
    : new LocalStorage(parsed.folder);
}
