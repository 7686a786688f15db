import { randomUUID } from 'node:crypto';
import type { BlobRequestConditions, ContainerClient } from '@azure/storage-blob';
import { mapConcurrent } from '@laketender/common/concurrency';
import { retry } from '@laketender/common/retry';
import { rangesOf } from '../object-store/byte-ranges.ts';
import type { PutOptions, Source } from '../object-store/object-store.ts';
import type { ExpectedVersion } from '../versioned-storage.ts';
import { causeOf, orNull, statusOf } from './failure.ts';

/** Runs the one request of a write that readers can see, with the client that is to send it. */
export type Publisher = (publish: (container: ContainerClient) => Promise<unknown>) => Promise<unknown>;

const WRITE_ID = 'laketenderwrite';
/**
 * A file up to this size takes one request. That covers instants, which must never be seen empty, as a Data Lake
 * account may show a blob whose blocks are not yet committed.
 */
const MAX_WHOLE_BYTES = 32 * 1024 * 1024;
const BLOCK_BYTES = 8 * 1024 * 1024;
const CONCURRENCY = 3;

/**
 * Writes a blob, and returns whether its condition held. A request whose response was lost is retried, and then fails
 * because the first try took effect. An id in the blob's metadata tells that case from a write by someone else.
 */
export function upload(
  container: ContainerClient,
  name: string,
  source: Source,
  { expected, signal }: PutOptions,
  publisher: Publisher = (publish) => publish(container),
): Promise<boolean> {
  const id = randomUUID();
  const options = { conditions: conditionsOf(expected), metadata: { [WRITE_ID]: id }, abortSignal: signal };
  const write = async (): Promise<unknown> => {
    if (source.size > MAX_WHOLE_BYTES) {
      const blocks = await stageBlocks(container, name, source, id, signal);
      return publisher((client) => client.getBlockBlobClient(name).commitBlockList(blocks, options));
    }
    const bytes = await source.read(0, source.size);
    return publisher((client) => client.getBlockBlobClient(name).upload(bytes, bytes.length, options));
  };
  // Another client's commit of the blob discards the blocks that we have staged.
  const hasLostBlocks = (error: unknown): boolean => causeOf(error) === 'InvalidBlockList';
  const attempt = async (): Promise<boolean> => {
    try {
      await write();
      return true;
    } catch (error) {
      const isUnmet =
        statusOf(error) === 412 || ['BlobAlreadyExists', 'BlobNotFound'].includes(causeOf(error) ?? '');
      if (!isUnmet && !hasLostBlocks(error)) throw error;
      const found = await orNull(container.getBlobClient(name).getProperties());
      if (found?.metadata?.[WRITE_ID] === id) return true;
      if (isUnmet) return false;
      throw error;
    }
  };
  return retry(attempt, { shouldRetry: hasLostBlocks, maxAttempts: 3 });
}

function stageBlocks(
  container: ContainerClient,
  name: string,
  source: Source,
  writeId: string,
  abortSignal: AbortSignal | undefined,
): Promise<string[]> {
  return mapConcurrent(
    CONCURRENCY,
    rangesOf(source.size, BLOCK_BYTES),
    async ({ offset, length }, position) => {
      // All the ids of a blob's blocks must have one length.
      const id = Buffer.from(`${writeId}-${String(position).padStart(5, '0')}`).toString('base64');
      await container
        .getBlockBlobClient(name)
        .stageBlock(id, await source.read(offset, length), length, { abortSignal });
      return id;
    },
  );
}

function conditionsOf(expected: ExpectedVersion): BlobRequestConditions {
  return expected === null ? { ifNoneMatch: '*' } : { ifMatch: expected };
}
