export * from './local-storage.ts';
export * from './location.ts';
export * from './open-storage.ts';
export * from './outbound-hosts.ts';
export * from './storage.ts';
export * from './scratch.ts';
export { Bucket, type BucketOptions } from './s3/bucket.ts';
export { S3Storage } from './s3/s3-storage.ts';
export * from './sizes.ts';
