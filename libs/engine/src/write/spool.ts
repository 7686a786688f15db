import { closeSync, openSync, readSync } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { openLocalFile } from '@laketender/storage/local/local-file';
import { reusingAllocator } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';
import { ByteWriter } from '@laketender/table-format/record/byte-writer';
import { RecordError } from '@laketender/table-format/record/change';
import type { Address } from './row-encoder.ts';

/**
 * Receives a record's Avro in `bytes`: the meta fields for key and partition from `start`, and the row from
 * `row` to `end`.
 */
export type TakeRecord = (position: number, bytes: Buffer, start: number, row: number, end: number) => void;

const LEAD = 8;
const WINDOW = 4 * 1024 * 1024;
/** A larger row could be written, but not read or merged within the default memory limit. */
const MAX_ROW_BYTES = 16 * 1024 * 1024;

export class RowTooLargeError extends RecordError {
  constructor(
    readonly bytes: number,
    largestColumn?: string,
  ) {
    const culprit = largestColumn === undefined ? '' : `, most of all in the column ${largestColumn}`;
    super(
      `It holds ${Math.ceil(bytes / 2 ** 20)} MiB${culprit}. A row can hold ${MAX_ROW_BYTES / 2 ** 20} MiB.`,
    );
  }
}

/**
 * Stores a batch's records as Avro. Each record starts with the lengths of its two parts, the meta fields and
 * the row. For a delete, both parts are empty.
 */
export class Spool {
  private readonly pending = new ByteWriter();
  private spilled = 0;

  constructor(private readonly path: string) {}

  get bytes(): number {
    return this.spilled + this.pending.length;
  }

  /** Whether enough is buffered in memory that it should be spilled to disk. */
  get isDue(): boolean {
    return this.pending.length > MAX_ROW_BYTES;
  }

  add({ key, partition, isDelete }: Address, encodeRow: (out: ByteWriter) => void): void {
    const out = this.pending;
    const start = out.length;
    out.int32(0);
    out.int32(0);
    if (isDelete) return;
    for (const text of [key, partition]) {
      out.long(1);
      out.string(text);
    }
    const row = out.length;
    encodeRow(out);
    if (out.length - row > MAX_ROW_BYTES) throw new RowTooLargeError(out.length - row);
    out.bytes.writeInt32BE(row - start - LEAD, start);
    out.bytes.writeInt32BE(out.length - row, start + 4);
  }

  /**
   * Returns the Avro of the row whose record starts at `offset`, which is what `bytes` was when it was added.
   */
  rowAt(offset: number): Buffer {
    const lead = this.read(offset, LEAD);
    return this.read(offset + LEAD + lead.readInt32BE(0), lead.readInt32BE(4));
  }

  allOrNothing(adding: () => void): void {
    const { length } = this.pending;
    try {
      adding();
    } catch (error) {
      this.pending.length = length;
      throw error;
    }
  }

  async spill(): Promise<void> {
    await appendTo(this.path, this.pending.written);
    this.spilled += this.pending.length;
    this.pending.length = 0;
  }

  /** Passes each spilled record to `take`, and yields after every few megabytes. */
  async *replay(take: TakeRecord): AsyncGenerator<void> {
    const file = await openLocalFile(this.path);
    const allocate = reusingAllocator();
    const lengthAt = (bytes: Buffer, at: number): number =>
      LEAD + bytes.readInt32BE(at) + bytes.readInt32BE(at + 4);
    try {
      for (let offset = 0, position = 0; offset < file.size;) {
        const recordBytes = lengthAt(await file.read(offset, LEAD), 0);
        const bytes = await file.read(
          offset,
          Math.max(recordBytes, Math.min(WINDOW, file.size - offset)),
          allocate,
        );
        let at = 0;
        for (
          ;
          at + LEAD <= bytes.length && at + lengthAt(bytes, at) <= bytes.length;
          at += lengthAt(bytes, at)
        )
          take(position++, bytes, at + LEAD, at + LEAD + bytes.readInt32BE(at), at + lengthAt(bytes, at));
        offset += at;
        yield;
      }
    } finally {
      await file.close();
    }
  }

  private read(offset: number, length: number): Buffer {
    if (offset >= this.spilled)
      return this.pending.written.subarray(offset - this.spilled).subarray(0, length);
    const bytes = Buffer.alloc(length);
    const file = openSync(this.path, 'r');
    try {
      readSync(file, bytes, 0, length, offset);
      return bytes;
    } finally {
      closeSync(file);
    }
  }
}

export async function appendTo(path: string, bytes: Uint8Array): Promise<void> {
  await appendFile(path, bytes).catch((error: unknown) =>
    Promise.reject(new StorageError('write', path, error)),
  );
}
