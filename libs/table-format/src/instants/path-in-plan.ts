import { joinPath } from '@laketender/storage/storage';

/**
 * Returns a file's absolute path without a scheme, so that it works for writers on both `s3://` and `s3a://`. The
 * bucket or cluster stays, since Hadoop refuses a path without it on any but its default file system.
 */
export function pathInPlan(location: string, partition: string, name: string): string {
  return joinPath(location.replace(/^\w+:(?=\/\/)/, ''), partition, name);
}
