import { open, type FileHandle } from 'node:fs/promises';
import { DamagedFileError, StorageError } from '../errors.ts';
import { assertInFile, type ReadableFile } from './storage.ts';

/** Each read is a trip to another thread, which costs more than this many bytes do. */
const READ_AHEAD = 32 * 1024;

/** `name` is for messages, if the file is a copy. */
export async function openLocalFile(path: string, name = path): Promise<ReadableFile> {
  const handle = await open(path, 'r');
  const { size } = await handle.stat();
  let window = { offset: 0, bytes: Buffer.alloc(0) as Buffer };
  return {
    name,
    size,
    close: () => handle.close(),
    async read(offset, length, allocate = (bytes) => Buffer.allocUnsafe(bytes)) {
      assertInFile({ name, size }, offset, length);
      if (length >= READ_AHEAD) return fill(handle, name, offset, allocate(length));
      let held = window;
      if (offset < held.offset || offset + length > held.offset + held.bytes.length) {
        const ahead = Buffer.allocUnsafe(Math.min(READ_AHEAD, size - offset));
        window = held = { offset, bytes: await fill(handle, name, offset, ahead) };
      }
      const bytes = allocate(length);
      held.bytes.copy(bytes, 0, offset - held.offset);
      return bytes;
    },
  };
}

async function fill(handle: FileHandle, name: string, offset: number, bytes: Buffer): Promise<Buffer> {
  for (let filled = 0; filled < bytes.length;) {
    const { bytesRead } = await handle
      .read(bytes, filled, Math.min(bytes.length - filled, 2 ** 30), offset + filled)
      .catch((error: unknown) => Promise.reject(new StorageError('read', name, error)));
    if (bytesRead === 0) throw new DamagedFileError(name, 'it shrank while we were reading it');
    filled += bytesRead;
  }
  return bytes;
}
