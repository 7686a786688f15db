import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { errorCodeOf, RefusedError } from '@laketender/common/errors';
import { openLocalFile } from '@laketender/storage/local/local-file';
import { StorageError } from '@laketender/storage/storage-error';

const BYTE_ORDER_MARKS = new Map([
  ['fffe', 'utf-16le'],
  ['feff', 'utf-16be'],
]);

/** Returns the file's first four bytes. */
export async function startOf(path: string): Promise<Buffer> {
  const found = await stat(path).catch((error: unknown) =>
    Promise.reject(new StorageError('read', path, error)),
  );
  if (!found.isFile())
    throw new RefusedError(`${path} is not a plain file. A folder or a pipe cannot be read twice.`);
  const file = await openLocalFile(path).catch((error: unknown) =>
    Promise.reject(new StorageError('read', path, error)),
  );
  return file.read(0, Math.min(4, file.size)).finally(() => file.close());
}

export async function* textIn(path: string, given: string | undefined): AsyncGenerator<string> {
  const encoding = BYTE_ORDER_MARKS.get((await startOf(path)).toString('hex', 0, 2)) ?? given ?? 'utf-8';
  try {
    const decoder = new TextDecoder(encoding, { fatal: true });
    for await (const bytes of createReadStream(path)) yield decoder.decode(bytes as Buffer, { stream: true });
    yield decoder.decode();
  } catch (error) {
    const code = errorCodeOf(error);
    if (code === 'ERR_ENCODING_NOT_SUPPORTED')
      throw new RefusedError(`There is no encoding ${encoding}.`, { cause: error });
    if (code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw new StorageError('read', path, error);
    throw new RefusedError(
      `${path} is not text in ${encoding}. Name its encoding, such as --encoding windows-1252.`,
      { cause: error },
    );
  }
}

export async function* linesIn(path: string, encoding: string | undefined): AsyncGenerator<string> {
  const input = Readable.from(textIn(path, encoding));
  try {
    yield* createInterface({ input, crlfDelay: Infinity });
  } finally {
    input.destroy();
  }
}
