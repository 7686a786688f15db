import { randomUUID } from 'node:crypto';
import type { MergeRelease } from '../writers/writer-release.ts';
import { RecordError } from './change.ts';

// Hudi's simple bucket index.

const FIXED_SUFFIX = '-0000-0000-0000-000000000000-0';

/** Hashes a record key. The key's bucket is this hash modulo the number of buckets. */
export function bucketHashOf(key: string, fields: string[], release: MergeRelease): number {
  let hash = 1;
  for (const value of hashedValuesOf(key, fields, release)) {
    let own = 0;
    for (let i = 0; i < value.length; i++) own = (Math.imul(31, own) + value.charCodeAt(i)) | 0;
    hash = (Math.imul(31, hash) + own) | 0;
  }
  return hash & 0x7fffffff;
}

export function bucketOfFile(fileId: string): number {
  return /^\d{8}-/.test(fileId) ? Number(fileId.slice(0, 8)) : NaN;
}

/**
 * Returns a file id for a new bucket. Writers with non-blocking concurrency control all use one fixed id for
 * a bucket, so the new id has the fixed suffix if `sibling`, another file id, has it.
 */
export function newBucketFileId(bucket: number, sibling: string | undefined): string {
  const suffix = sibling?.endsWith(FIXED_SUFFIX) ? FIXED_SUFFIX : `${randomUUID().slice(8)}-0`;
  return String(bucket).padStart(8, '0') + suffix;
}

/**
 * Returns the values that Hudi hashes, which it parses out of the key's text. Up to 0.15, Hudi parses any key
 * with a colon. Later releases parse only a key that also has a comma.
 */
function hashedValuesOf(key: string, fields: string[], release: MergeRelease): string[] {
  if (!key.includes(':') || (release !== '0.x' && !key.includes(','))) return [key];
  const parts = key.split(',').map((part) => /^(?:([^:]*):)?(.*)$/s.exec(part)!);
  const values = parts.filter(([, name]) => name === undefined || fields.includes(name));
  if (release !== '0.x' && (values.length === 0 || parts.some(([, name]) => !name)))
    throw new RecordError(
      "Its key holds a comma and a colon, and Hudi's releases disagree on the bucket of such a key.",
    );
  return values.map(([, name, value = '']) => (name && /^__(null|empty)__$/.test(value) ? '' : value));
}
