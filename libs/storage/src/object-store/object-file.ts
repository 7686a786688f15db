import { open } from 'node:fs/promises';
import { mapConcurrent } from '@laketender/common/concurrency';
import { DamagedFileError } from '@laketender/common/errors';
import { StorageError } from '../storage-error.ts';
import { assertInFile, type Allocator, type ReadableFile } from '../storage.ts';
import type { VersionedBytes } from '../versioned-storage.ts';
import { rangesOf } from './byte-ranges.ts';
import { existing, namingFailures } from './errors.ts';
import type { ObjectStore } from './object-store.ts';

const MIN_WINDOW = 128 * 1024;
const MAX_WINDOW = 4 * 1024 * 1024;
/** Hudi's footers hold a bloom filter, and take 431 KB or 863 KB. */
const FOOTER_WINDOW = 1024 * 1024;
/** A log's scan goes back and forth between the two ends of a block. */
const WINDOWS_KEPT = 3;
const REQUEST_BYTES = 8 * 1024 * 1024;
const CONCURRENCY = 3;

/**
 * One version of an object, read by ranges. Small reads share a cached window, which grows while the reads
 * are sequential.
 */
export class ObjectFile implements ReadableFile {
  readonly name: string;
  readonly size: number;
  private readonly store: Pick<ObjectStore, 'get'>;
  private readonly key: string;
  private readonly version: string;
  /** The cached windows, most recently used first. */
  private windows: { offset: number; bytes: Buffer }[];
  private windowBytes = MIN_WINDOW;

  private constructor(
    store: Pick<ObjectStore, 'get'>,
    key: string,
    name: string,
    first: VersionedBytes,
    offset: number,
  ) {
    this.name = name;
    this.size = first.size;
    this.store = store;
    this.key = key;
    this.version = first.version;
    this.windows = [{ offset, bytes: first.bytes }];
  }

  /**
   * Opens an object with one request, which returns its size and the window that is read first. That window
   * is the whole of a small file.
   */
  static async open(store: Pick<ObjectStore, 'get'>, key: string, name: string): Promise<ObjectFile> {
    const fromEnd = key.endsWith('.parquet');
    const range = fromEnd ? { last: FOOTER_WINDOW } : { offset: 0, length: MIN_WINDOW };
    const first = existing(await store.get(key, { range }));
    return new ObjectFile(store, key, name, first, fromEnd ? first.size - first.bytes.length : 0);
  }

  async read(
    offset: number,
    length: number,
    allocate: Allocator = (bytes) => Buffer.allocUnsafe(bytes),
  ): Promise<Buffer> {
    assertInFile(this, offset, length);
    if (length === 0) return allocate(0);
    if (length <= MAX_WINDOW / 4) {
      const window = await this.windowFor(offset, length);
      const bytes = allocate(length);
      window.bytes.copy(bytes, 0, offset - window.offset, offset - window.offset + length);
      return bytes;
    }
    const bytes = allocate(length);
    await mapConcurrent(CONCURRENCY, rangesOf(length, REQUEST_BYTES), async (range) =>
      (await this.fetch(offset + range.offset, range.length)).copy(bytes, range.offset),
    );
    return bytes;
  }

  async download(target: string, signal: AbortSignal | undefined): Promise<void> {
    const reportDiskError = (error: unknown): Promise<never> =>
      Promise.reject(new StorageError(`download ${this.name} to`, target, error));
    const file = await open(target, 'w').catch(reportDiskError);
    try {
      await mapConcurrent(CONCURRENCY, rangesOf(this.size, REQUEST_BYTES), async ({ offset, length }) => {
        signal?.throwIfAborted();
        const bytes = await this.read(offset, length);
        for (let done = 0; done < length;) {
          done += (await file.write(bytes, done, length - done, offset + done).catch(reportDiskError))
            .bytesWritten;
        }
      });
    } finally {
      await file.close();
    }
  }

  close(): Promise<void> {
    this.windows = [];
    return Promise.resolve();
  }

  private async windowFor(offset: number, length: number): Promise<{ offset: number; bytes: Buffer }> {
    const holds = (window: { offset: number; bytes: Buffer }, bytesNeeded: number): boolean =>
      offset >= window.offset && offset + bytesNeeded <= window.offset + window.bytes.length;
    let window = this.windows.find((each) => holds(each, length));
    if (!window) {
      const isSequential = this.windows.some((each) => holds(each, -MIN_WINDOW));
      this.windowBytes = isSequential ? Math.min(this.windowBytes * 2, MAX_WINDOW) : MIN_WINDOW;
      const end = Math.min(offset + Math.max(length, this.windowBytes), this.size);
      // A footer is read backwards from the end.
      const start = Math.max(0, Math.min(offset, end - MIN_WINDOW));
      window = { offset: start, bytes: await this.fetch(start, end - start) };
    }
    this.windows = [window, ...this.windows.filter((each) => each !== window)].slice(0, WINDOWS_KEPT);
    return window;
  }

  private fetch(offset: number, length: number): Promise<Buffer> {
    return namingFailures('read', this.name, async () => {
      const { bytes } = existing(
        await this.store.get(this.key, { range: { offset, length }, version: this.version }),
      );
      if (bytes.length === length) return bytes;
      throw new DamagedFileError(this.name, `the store gave ${bytes.length} bytes for a range of ${length}`);
    });
  }
}
