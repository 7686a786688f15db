import type { LifecycleRule } from '@aws-sdk/client-s3';
import type { Bucket } from './bucket.ts';
import { isNamed, statusOf } from './failure.ts';

/**
 * Whether the bucket keeps the old versions below a prefix for ever. Returns false if we may not read its
 * configuration, or the store has none.
 */
export async function keepsOldVersions(bucket: Bucket, prefix: string): Promise<boolean> {
  try {
    const { client } = await bucket.connect();
    if ((await client.getBucketVersioning({ Bucket: bucket.name })).Status !== 'Enabled') return false;
    const { Rules = [] } = await client.getBucketLifecycleConfiguration({ Bucket: bucket.name });
    return !Rules.some((rule) => expiresOldVersions(rule, prefix));
  } catch (error) {
    if (isNamed(error, 'NoSuchLifecycleConfiguration')) return true;
    if ([403, 501].includes(statusOf(error) ?? 0)) return false;
    throw error;
  }
}

/** A rule that asks for a tag covers none of the files, which have no tags. */
function expiresOldVersions(rule: LifecycleRule, prefix: string): boolean {
  const { Status, NoncurrentVersionExpiration: expiration, Filter: filter } = rule;
  const covered = filter?.Prefix ?? filter?.And?.Prefix ?? rule.Prefix ?? '';
  const needsTag = Boolean(filter?.Tag?.Key ?? filter?.And?.Tags?.length);
  // A deleted file has only one old version, which a rule that retains some never expires.
  const expires = expiration !== undefined && !expiration.NewerNoncurrentVersions;
  return Status === 'Enabled' && expires && !needsTag && prefix.startsWith(covered);
}
