import { createHash, randomUUID } from 'node:crypto';
import { retry } from '@laketender/common/retry';
import { rangesOf } from '../object-store/byte-ranges.ts';
import { codedError } from '../object-store/errors.ts';
import { sourceOf, type PutOptions, type Source } from '../object-store/object-store.ts';
import { unguarded, type UploadGuard } from '../object-store/upload-guard.ts';
import type { ExpectedVersion } from '../versioned-storage.ts';
import { RETRIES, type Bucket } from './bucket.ts';

const WRITE_ID = 'laketender-write';
/** A multiple of 256 KiB, as each chunk but the last must be. */
const CHUNK_BYTES = 8 * 1024 * 1024;
const RESUME_INCOMPLETE = 308;
const UNMET = 412;
/** The answers about an upload that has been cancelled, or is over. */
const OVER = [404, 410, 499];

interface Upload extends PutOptions {
  bucket: Bucket;
  source: Source;
  /** The new object's metadata, as JSON. */
  resource: string;
  key: string;
}

/**
 * Writes an object, and returns whether its condition held. A write whose response was lost is repeated, and then fails
 * because the first try took effect. An id in the object's metadata tells that case from a write by someone else.
 */
export async function upload(
  bucket: Bucket,
  key: string,
  source: Source,
  options: PutOptions,
  guard?: UploadGuard,
): Promise<boolean> {
  const id = randomUUID();
  // The id of a resumable upload is all that it takes to finish it, but with this checksum only by our bytes.
  const resource = JSON.stringify({ name: key, md5Hash: await md5Of(source), metadata: { [WRITE_ID]: id } });
  const work = { ...options, bucket, key, source, resource };
  const attempt = (): Promise<boolean> =>
    guard || source.size > CHUNK_BYTES ? uploadInChunks(work, guard) : uploadWhole(work);
  if (await retry(attempt, { ...RETRIES, signal: options.signal })) return true;
  return (await bucket.metadataOf(key))?.metadata?.[WRITE_ID] === id;
}

/** Afterwards the upload has either completed or never will. */
export async function cancelUpload(bucket: Bucket, uploadId: string): Promise<void> {
  const query = { uploadType: 'resumable', upload_id: uploadId };
  await bucket.send({ method: 'DELETE', api: 'upload', query, accepts: [...OVER, UNMET] });
}

/** The generation that a condition asks for. Text that is no generation asks for one that no object has. */
export function generationOf(expected: ExpectedVersion): string | undefined {
  return expected === null ? '0' : expected?.replace(/^.*\D.*$/s, '1');
}

async function uploadWhole({ bucket, source, resource, expected, signal }: Upload): Promise<boolean> {
  const boundary = randomUUID();
  const part = (type: string): string => `--${boundary}\r\nContent-Type: ${type}\r\n\r\n`;
  const body = Buffer.concat([
    Buffer.from(`${part('application/json')}${resource}\r\n${part('application/octet-stream')}`),
    await source.read(0, source.size),
    Buffer.from(`\r\n--${boundary}--`),
  ]);
  const { status } = await bucket.sendOnce({
    method: 'POST',
    api: 'upload',
    query: { uploadType: 'multipart', ifGenerationMatch: generationOf(expected) },
    headers: { 'content-type': `multipart/related; boundary=${boundary}` },
    body: sourceOf(body),
    accepts: [UNMET],
    signal,
  });
  return status !== UNMET;
}

async function uploadInChunks(
  { bucket, key, source, resource, expected, signal }: Upload,
  guard = unguarded,
): Promise<boolean> {
  const begun = await bucket.sendOnce({
    method: 'POST',
    api: 'upload',
    query: { uploadType: 'resumable', name: key, ifGenerationMatch: generationOf(expected) },
    headers: { 'content-type': 'application/json' },
    body: sourceOf(Buffer.from(resource)),
    accepts: [UNMET],
    signal,
  });
  if (begun.status === UNMET) return false;
  const uploadId = new URL(begun.headers.location ?? '').searchParams.get('upload_id') ?? '';
  const send = async (
    { offset, length }: { offset: number; length: number },
    accepts: number[],
  ): Promise<number> => {
    const range = length === 0 ? '*' : `${offset}-${offset + length - 1}`;
    const answer = await bucket.sendOnce({
      method: 'PUT',
      api: 'upload',
      query: { uploadType: 'resumable', upload_id: uploadId },
      headers: { 'content-range': `bytes ${range}/${source.size}` },
      body: sourceOf(await source.read(offset, length)),
      accepts: [...accepts, ...OVER],
      signal,
    });
    if (OVER.includes(answer.status)) throw codedError('ENOENT', 'its upload was cancelled');
    return answer.status;
  };
  const chunks = rangesOf(source.size, CHUNK_BYTES);
  const last = chunks.pop() ?? { offset: 0, length: 0 };
  let hasHeld = false;
  try {
    const sendChunks = async (): Promise<void> => {
      for (const chunk of chunks) await send(chunk, [RESUME_INCOMPLETE]);
    };
    await guard(uploadId, sendChunks, async () => void (hasHeld = (await send(last, [UNMET])) !== UNMET));
  } catch (error) {
    // If the cancelling fails too, the first failure is the one to report.
    await Promise.allSettled([cancelUpload(bucket, uploadId)]);
    throw error;
  }
  return hasHeld;
}

async function md5Of(source: Source): Promise<string> {
  const hash = createHash('md5');
  for (const { offset, length } of rangesOf(source.size, CHUNK_BYTES))
    hash.update(await source.read(offset, length));
  return hash.digest('base64');
}
