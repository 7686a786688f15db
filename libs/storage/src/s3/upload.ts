import type { CompletedPart } from '@aws-sdk/client-s3';
import { mapConcurrent } from '@laketender/common/concurrency';
import { rangesOf } from '../object-store/byte-ranges.ts';
import type { PutOptions, Source } from '../object-store/object-store.ts';
import { unguarded, type UploadGuard } from '../object-store/upload-guard.ts';
import { conditionOf, type Bucket } from './bucket.ts';
import { isNamed } from './failure.ts';

interface UploadOptions extends PutOptions {
  guard?: UploadGuard;
}

export const PART_BYTES = 8 * 1024 * 1024;
const MAX_PARTS = 10_000;
const CONCURRENCY = 3;

/** Runs a multipart upload, which is aborted unless it completes. Returns whether its condition held. */
export async function upload(
  bucket: Bucket,
  key: string,
  source: Source,
  { expected, guard = unguarded, signal }: UploadOptions,
): Promise<boolean> {
  const { client } = await bucket.connect();
  const object = { Bucket: bucket.name, Key: key };
  const step = Math.max(PART_BYTES, Math.ceil(source.size / MAX_PARTS));
  const ranges = source.size === 0 ? [{ offset: 0, length: 0 }] : rangesOf(source.size, step);

  return bucket.writeOnce(key, async (Metadata) => {
    const { UploadId = '' } = await client.createMultipartUpload({ ...object, Metadata });
    const Parts: CompletedPart[] = [];
    const sendParts = async (): Promise<void> => {
      await mapConcurrent(CONCURRENCY, ranges, async ({ offset, length }, position) => {
        signal?.throwIfAborted();
        const part = {
          PartNumber: position + 1,
          Body: await source.read(offset, length),
          ContentLength: length,
        };
        const { ETag } = await client.uploadPart({ ...object, UploadId, ...part });
        Parts[position] = { PartNumber: part.PartNumber, ETag };
      });
    };
    const complete = async (): Promise<void> => {
      signal?.throwIfAborted();
      const whole = { ...object, UploadId, MultipartUpload: { Parts } };
      await client.completeMultipartUpload({ ...whole, ...conditionOf(expected) });
    };
    try {
      await guard(UploadId, sendParts, complete);
    } catch (error) {
      // If the abort fails too, the first failure is the one to report.
      await Promise.allSettled([abortUpload(bucket, key, UploadId)]);
      throw error;
    }
  });
}

/** Afterwards the upload has either completed or never will. */
export async function abortUpload(bucket: Bucket, key: string, uploadId: string): Promise<void> {
  const { client } = await bucket.connect();
  try {
    await client.abortMultipartUpload({ Bucket: bucket.name, Key: key, UploadId: uploadId });
  } catch (error) {
    if (!isNamed(error, 'NoSuchUpload')) throw error;
  }
}
