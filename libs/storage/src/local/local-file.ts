import * as fs from 'node:fs';
import { promisify } from 'node:util';
import { DamagedFileError } from '@laketender/common/errors';
import { assertInFile, type ReadableFile } from '../storage.ts';
import { StorageError } from '../storage-error.ts';
import { directlyOr } from './file-calls.ts';
import { MAX_DIRECT_BYTES } from './local-reads.ts';

/** A read can need a round trip to another thread, which costs more than reading this many extra bytes. */
const READ_AHEAD = 32 * 1024;

const [open, fstat, read, close] = [
  promisify(fs.open),
  promisify(fs.fstat),
  promisify(fs.read),
  promisify(fs.close),
];

/** `name` replaces the path in messages, for a file that is a copy. */
export async function openLocalFile(path: string, name = path): Promise<ReadableFile> {
  const file = await Descriptor.of(path);
  const { size } = file;
  let window = { offset: 0, bytes: Buffer.alloc(0) as Buffer };
  return {
    name,
    size,
    close: () => file.close(),
    async read(offset, length, allocate = (bytes) => Buffer.allocUnsafe(bytes)) {
      assertInFile({ name, size }, offset, length);
      if (length >= READ_AHEAD) return fill(file, name, offset, allocate(length));
      let held = window;
      if (offset < held.offset || offset + length > held.offset + held.bytes.length) {
        const ahead = Buffer.allocUnsafe(Math.min(READ_AHEAD, size - offset));
        window = held = { offset, bytes: await fill(file, name, offset, ahead) };
      }
      const bytes = allocate(length);
      held.bytes.copy(bytes, 0, offset - held.offset);
      return bytes;
    },
  };
}

async function fill(file: Descriptor, name: string, offset: number, bytes: Buffer): Promise<Buffer> {
  for (let filled = 0; filled < bytes.length;) {
    const count = await file
      .read(bytes.subarray(filled, filled + 2 ** 30), offset + filled)
      .catch((error: unknown) => Promise.reject(new StorageError('read', name, error)));
    if (count === 0) throw new DamagedFileError(name, 'it shrank while we were reading it');
    filled += count;
  }
  return bytes;
}

/**
 * An open file descriptor. Once it is closed, its number is reused for another file, so no read may start
 * after the close or still be running.
 */
class Descriptor {
  private readonly reads = new Set<Promise<number>>();
  private closing: Promise<void> | undefined;

  private constructor(
    private readonly path: string,
    private readonly fd: number,
    readonly size: number,
  ) {}

  static async of(path: string): Promise<Descriptor> {
    // Opening a named pipe blocks until it has a writer, so only regular files are opened synchronously.
    const fd = await directlyOr(
      path,
      () => (fs.statSync(path, { throwIfNoEntry: false })?.isFile() ? fs.openSync(path, 'r') : undefined),
      () => open(path, 'r'),
    );
    try {
      const { size } = await directlyOr(
        path,
        () => fs.fstatSync(fd),
        () => fstat(fd),
      );
      return new Descriptor(path, fd, size);
    } catch (error) {
      await close(fd);
      throw error;
    }
  }

  async read(bytes: Buffer, position: number): Promise<number> {
    if (this.closing) throw new Error('it was closed');
    const { fd, path } = this;
    const { length } = bytes;
    const reading = directlyOr(
      path,
      () => (length <= MAX_DIRECT_BYTES ? fs.readSync(fd, bytes, 0, length, position) : undefined),
      async () => (await read(fd, bytes, 0, length, position)).bytesRead,
    );
    this.reads.add(reading);
    return reading.finally(() => this.reads.delete(reading));
  }

  close(): Promise<void> {
    const { fd, path } = this;
    return (this.closing ??= Promise.allSettled(this.reads).then(async () => {
      await directlyOr(
        path,
        () => {
          fs.closeSync(fd);
          return null;
        },
        () => close(fd).then(() => null),
      );
    }));
  }
}
