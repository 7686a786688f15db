import { Encoding, PageType, viewOf } from '@laketender/table-format/parquet/thrift';
import { packBits } from '../parquet/hybrid.ts';
import { encodeLevels } from '../parquet/levels.ts';
import { Physical, type Leaf } from '../parquet/parquet-schema.ts';
import type { Page } from '../parquet/parquet-writer.ts';
import { copyValue, SLACK } from '../parquet/value-bytes.ts';
import type { AvroCursor } from './avro-cursor.ts';

const SHORT_COPY = 256;

/** Buffers one leaf column's levels and PLAIN values until they are written as a page. */
export class ColumnBuffer {
  private readonly leaf: Leaf;
  private definitions: Uint8Array = new Uint8Array(256);
  private repetitions: Uint8Array = new Uint8Array(256);
  private count = 0;
  private values: Buffer = Buffer.allocUnsafe(1024);
  private view = viewOf(this.values);
  private size = 0;

  constructor(leaf: Leaf) {
    this.leaf = leaf;
  }

  get valueBytes(): number {
    return this.size;
  }

  get byteLength(): number {
    return this.size + this.count * 2;
  }

  /** Records a null or an empty collection, or announces the value that is added next. */
  level(definition: number, repetition: number): void {
    if (this.count === this.definitions.length) {
      this.definitions = doubled(this.definitions);
      this.repetitions = doubled(this.repetitions);
    }
    this.definitions[this.count] = definition;
    this.repetitions[this.count++] = repetition;
  }

  boolean(value: number): void {
    const at = this.reserve(1);
    this.values[at] = value;
  }

  int32(value: number): void {
    const at = this.reserve(4);
    this.view.setInt32(at, value, true);
  }

  int64(low: number, high: number): void {
    const at = this.reserve(8);
    this.view.setInt32(at, low, true);
    this.view.setInt32(at + 4, high, true);
  }

  double(value: number): void {
    const at = this.reserve(8);
    this.view.setFloat64(at, value, true);
  }

  /** Appends the cursor's next `length` bytes unchanged. */
  fixed(cursor: AvroCursor, length: number): void {
    this.copy(cursor, cursor.take(length), length, this.reserve(length));
  }

  /** Appends the cursor's next Avro string or bytes value. */
  byteArray(cursor: AvroCursor): void {
    const length = cursor.int();
    const from = cursor.take(length);
    const at = this.reserve(4 + length);
    this.view.setInt32(at, length, true);
    this.copy(cursor, from, length, at + 4);
  }

  string(value: string): void {
    const length = Buffer.byteLength(value);
    this.int32(length);
    const at = this.reserve(length);
    this.values.write(value, at);
  }

  /** Puts `value` in place of the byte array that was added last, which must be empty. */
  replaceEmpty(value: Buffer): void {
    this.view.setInt32(this.size - 4, value.length, true);
    const at = this.reserve(value.length);
    value.copy(this.values, at);
  }

  /** Returns all that was added as a page, which shares this buffer's memory: write it before adding more. */
  drain(): Page {
    const { count, size, leaf } = this;
    let values = this.values.subarray(0, size);
    if (leaf.physicalType === Physical.boolean) {
      const bits = Buffer.alloc(Math.ceil(size / 8));
      packBits(values, 0, size, 1, bits, 0);
      values = bits;
    }
    const body = [
      encodeLevels(this.repetitions.subarray(0, count), leaf.maxRepetition),
      encodeLevels(this.definitions.subarray(0, count), leaf.maxDefinition),
      values,
    ];
    const rawSize = body.reduce((sum, piece) => sum + piece.length, 0);
    this.count = this.size = 0;
    return {
      header: {
        type: PageType.data,
        rawSize,
        storedSize: rawSize,
        crc: undefined,
        valueCount: count,
        encoding: Encoding.plain,
      },
      body,
    };
  }

  private copy({ bytes, view }: AvroCursor, from: number, length: number, to: number): void {
    if (length > SHORT_COPY || from + length + SLACK > bytes.length)
      bytes.copy(this.values, to, from, from + length);
    else copyValue(view, from, length, this.view, to);
  }

  private reserve(length: number): number {
    const at = this.size;
    this.size += length;
    if (this.size + SLACK > this.values.length) this.grow(at);
    return at;
  }

  private grow(kept: number): void {
    const larger = Buffer.allocUnsafe(Math.max(this.size + SLACK, this.values.length * 2));
    this.values.copy(larger, 0, 0, kept);
    this.values = larger;
    this.view = viewOf(larger);
  }
}

function doubled(levels: Uint8Array): Uint8Array {
  const larger = new Uint8Array(levels.length * 2);
  larger.set(levels);
  return larger;
}
