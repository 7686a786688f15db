import { open } from 'node:fs/promises';
import { mapConcurrent } from '@laketender/common/concurrency';
import type { ReadableFile } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';
import { chunksOf, readingPages, type ChunkFilter } from './check-pages.ts';
import { readFileLayout } from './thrift.ts';

interface Range {
  start: number;
  end: number;
}

const MAGIC = Buffer.from('PAR1');
/** Reading this many unwanted bytes costs less than another request. */
const MAX_GAP = 256 * 1024;
const REQUEST_BYTES = 8 * 1024 * 1024;
const CONCURRENCY = 4;

/**
 * Makes a sparse local copy of a Parquet file, which has holes in place of the column chunks that `isRead` does not
 * pick. Zeros are no page header, so a reader fails on a hole. The indexes and filters between the chunks and the
 * footer are copied, since a reader consults them unasked.
 */
export async function copyChunks(
  file: ReadableFile,
  copy: string,
  isRead: ChunkFilter,
  signal?: AbortSignal,
): Promise<void> {
  const { layout, footerStart } = await readingPages(file, async () => ({
    layout: await readFileLayout(file),
    footerStart: file.size - 8 - (await file.read(file.size - 8, 4)).readUInt32LE(),
  }));
  const holes = chunksOf(layout, (place) => !isRead(place))
    .map(({ offset, length }) => ({ start: offset, end: offset + length }))
    .sort((a, b) => a.start - b.start);
  // The footer is a request of its own, which the open file answers from what it has read.
  const requests = [...requestsFor(around(holes, footerStart)), [{ start: footerStart, end: file.size }]];

  const failed = (error: unknown): Promise<never> => Promise.reject(new StorageError('write', copy, error));
  const target = await open(copy, 'w').catch(failed);
  const write = async (bytes: Buffer, offset: number): Promise<void> => {
    for (let done = 0; done < bytes.length;)
      done += (await target.write(bytes, done, bytes.length - done, offset + done).catch(failed))
        .bytesWritten;
  };
  try {
    await write(MAGIC, 0);
    await mapConcurrent(CONCURRENCY, requests, async (ranges) => {
      signal?.throwIfAborted();
      const first = ranges[0]!.start;
      const bytes = await file.read(first, ranges.at(-1)!.end - first);
      for (const { start, end } of ranges) await write(bytes.subarray(start - first, end - first), start);
    });
  } finally {
    await target.close();
  }
}

/** The ranges between the file's first bytes and `end` that the sorted holes leave. */
function around(holes: Range[], end: number): Range[] {
  const ranges: Range[] = [];
  let start = MAGIC.length;
  for (const hole of [...holes, { start: end, end }]) {
    if (Math.min(hole.start, end) > start) ranges.push({ start, end: Math.min(hole.start, end) });
    start = Math.max(start, hole.end);
  }
  return ranges;
}

/** Splits long ranges, and groups those that lie close together. One request reads each group. */
function requestsFor(ranges: Range[]): Range[][] {
  const requests: Range[][] = [];
  for (const range of ranges) {
    for (let start = range.start; start < range.end; start += REQUEST_BYTES) {
      const piece = { start, end: Math.min(range.end, start + REQUEST_BYTES) };
      const last = requests.at(-1);
      const isNear =
        last && start - last.at(-1)!.end <= MAX_GAP && piece.end - last[0]!.start <= REQUEST_BYTES;
      if (isNear) last.push(piece);
      else requests.push([piece]);
    }
  }
  return requests;
}
