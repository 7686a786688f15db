import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { DamagedFileError } from '@laketender/common/errors';
import type { Allocator } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';

// Pages are moved on a thread that has nothing else to do meanwhile, so it reads and writes synchronously.

export interface Extent {
  path: string;
  /** The file's name in messages. */
  name: string;
  offset: number;
  length: number;
}

const BLOCK_BYTES = 4 * 1024 * 1024;

/** Fills `bytes` from a file. No file stays open, since a clustering can have thousands. */
export function readInto(
  bytes: Buffer,
  { path, name }: Pick<Extent, 'path' | 'name'>,
  offset: number,
): Buffer {
  let length: number;
  try {
    const descriptor = openSync(path, 'r');
    try {
      length = readSync(descriptor, bytes, 0, bytes.length, offset);
    } finally {
      closeSync(descriptor);
    }
  } catch (error) {
    throw new StorageError('read', name, error);
  }
  if (length < bytes.length)
    throw new DamagedFileError(name, `it ends before offset ${offset + bytes.length}`);
  return bytes;
}

/** Yields the extents' bytes, a block at a time. */
export function* blocksOf(extents: Extent[], allocate: Allocator): Generator<Buffer> {
  for (const extent of extents) {
    for (let done = 0; done < extent.length; done += BLOCK_BYTES)
      yield readInto(allocate(Math.min(BLOCK_BYTES, extent.length - done)), extent, extent.offset + done);
  }
}

/** A scratch file that holds finished column chunks until they are laid out as row groups. */
export class Spill {
  private descriptor: number | undefined;
  size = 0;

  constructor(readonly path: string) {}

  append(pieces: Uint8Array[]): void {
    try {
      this.descriptor ??= openSync(this.path, 'wx');
      for (const piece of pieces) writeFileSync(this.descriptor, piece);
    } catch (error) {
      throw new StorageError('write', this.path, error);
    }
    this.size += pieces.reduce((sum, { length }) => sum + length, 0);
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.descriptor = undefined;
  }
}
