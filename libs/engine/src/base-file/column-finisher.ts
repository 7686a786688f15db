import { promisify } from 'node:util';
import { crc32, gzip } from 'node:zlib';
import { LaketenderError } from '@laketender/common/errors';
import {
  decodePageHeader,
  Encoding,
  PageType,
  type Bounds,
  type CodecName,
  type PageHeader,
} from '@laketender/table-format/parquet/thrift';
import { compressorFor, type Compressor } from '../parquet/compression.ts';
import type { KeyIndex } from '../parquet/key-index.ts';
import { encodeLevels, encodeRun, readLevels, soleRunOf, trimIndexes } from '../parquet/levels.ts';
import type { Leaf } from '../parquet/parquet-schema.ts';
import type { Chunk, Page } from '../parquet/parquet-writer.ts';
import { constantConverter, converterFor, type ValueConverter } from '../parquet/plain-values.ts';
import { definitionMap, ILLEGAL_LEVEL, refuseNull, type StoredLeaf } from '../parquet/stored-leaves.ts';

export interface ColumnRole {
  /** Set only for the record key column, whose values are added to this index. */
  keys?: KeyIndex | undefined;
  /** The value of every row, which was left out of the staged file. */
  constant?: string | undefined;
}

const gzipInBackground = promisify(gzip);

/** Rewrites one column's chunks from DuckDB's form to Hudi's, page by page. */
export class ColumnFinisher {
  private readonly leaf: Leaf;
  private readonly converter: ValueConverter;
  /** Maps each of DuckDB's definition levels to the level in the finished file. */
  private readonly definitions: Uint8Array;
  private readonly compressors: Record<'dictionary' | 'indexes' | 'plain', Compressor<Promise<Buffer>>>;
  private readonly keys: KeyIndex | undefined;

  constructor(leaf: Leaf, staged: StoredLeaf, codec: CodecName, { keys, constant }: ColumnRole) {
    this.leaf = leaf;
    this.converter =
      constant === undefined ? converterFor(leaf, staged.physicalType) : constantConverter(constant);
    const definitions = definitionMap(leaf, staged.repetitions);
    if (!definitions)
      throw new LaketenderError(`The column ${leaf.path.join('.')} was staged with the wrong nesting.`);
    this.definitions = definitions;
    this.compressors = {
      dictionary: compressorFor<Promise<Buffer>>(codec, gzipInBackground),
      indexes: compressorFor<Promise<Buffer>>(codec, gzipInBackground),
      plain: compressorFor<Promise<Buffer>>(codec, gzipInBackground),
    };
    this.keys = keys;
  }

  /**
   * Rewrites the chunk's pages in place, and compresses them in the background. The result may share memory
   * with `chunk`.
   */
  async finish(chunk: Buffer, bounds: Bounds | undefined): Promise<Chunk> {
    const rewritten: { header: PageHeader; raw: Buffer }[] = [];
    let nullCount = 0;
    for (let at = 0; at < chunk.length;) {
      const { header, length } = decodePageHeader(chunk.subarray(at));
      const page = chunk.subarray(at, (at += length + header.storedSize));
      if (header.type === PageType.dictionary) {
        rewritten.push({ header, raw: this.plainValues(page.subarray(length)) });
      } else {
        const { levels, values, present } = this.dataPage(header, page.subarray(length));
        nullCount += header.valueCount - present;
        rewritten.push({ header, raw: joinedWithin(page, levels, values) });
      }
    }
    const pages = await Promise.all(rewritten.map(({ header, raw }) => this.store(header, raw)));
    return { pages, statistics: { nullCount, bounds: bounds && this.converter.bounds(bounds) } };
  }

  private dataPage(
    { type, encoding, valueCount }: PageHeader,
    body: Buffer,
  ): { levels: Buffer[]; values: Buffer[]; present: number } {
    const { leaf } = this;
    const isPlain = encoding === Encoding.plain;
    const isIndexed = encoding === Encoding.plainDictionary || encoding === Encoding.rleDictionary;
    if (type !== PageType.data || !(isPlain || isIndexed)) {
      throw new LaketenderError(
        `The column ${leaf.path.join('.')} was staged in an unexpected kind of page.`,
      );
    }
    const repetitions = new Uint8Array(leaf.maxRepetition > 0 ? valueCount : 0);
    const { section, rest, present } = this.definitionLevels(
      readLevels(body, leaf.maxRepetition, repetitions),
      valueCount,
    );
    return {
      levels: [encodeLevels(repetitions, leaf.maxRepetition), section],
      values: isPlain ? [this.plainValues(rest)] : trimIndexes(rest, present),
      present,
    };
  }

  private definitionLevels(page: Buffer, count: number): { section: Buffer; rest: Buffer; present: number } {
    const { definitions } = this;
    const { maxDefinition } = this.leaf;
    const run = soleRunOf(page, count, definitions.length - 1);
    if (run) {
      const level = definitions[run.level]!;
      if (level === ILLEGAL_LEVEL) refuseNull(this.leaf);
      const present = level === maxDefinition ? count : 0;
      return { section: encodeRun(level, count, maxDefinition), rest: run.rest, present };
    }
    const levels = new Uint8Array(count);
    const rest = readLevels(page, definitions.length - 1, levels);
    let present = 0;
    for (let i = 0; i < count; i++) {
      const level = definitions[levels[i]!]!;
      if (level === ILLEGAL_LEVEL) refuseNull(this.leaf);
      present += Number(level === maxDefinition);
      levels[i] = level;
    }
    return { section: encodeLevels(levels, maxDefinition), rest, present };
  }

  private plainValues(values: Buffer): Buffer {
    this.keys?.addAll(values);
    return this.converter.values(values);
  }

  private async store(header: PageHeader, raw: Buffer): Promise<Page> {
    const { dictionary, indexes, plain } = this.compressors;
    const compress =
      header.type === PageType.dictionary ? dictionary : header.encoding === Encoding.plain ? plain : indexes;
    const stored = await compress(raw);
    return {
      header: { ...header, rawSize: raw.length, storedSize: stored.length, crc: crc32(stored) | 0 },
      body: [stored],
    };
  }
}

/**
 * Joins levels and values into a page body. Values that still lie at the end of their staged page are not
 * copied, if the levels fit in front of them.
 */
function joinedWithin(page: Buffer, levels: Buffer[], values: Buffer[]): Buffer {
  const [only] = values;
  const length = [...levels, ...values].reduce((sum, piece) => sum + piece.length, 0);
  const isAtEnd =
    values.length === 1 &&
    only?.buffer === page.buffer &&
    only.byteOffset + only.length === page.byteOffset + page.length;
  if (!isAtEnd || length > page.length) return Buffer.concat([...levels, ...values], length);
  const joined = page.subarray(page.length - length);
  Buffer.concat(levels).copy(joined);
  return joined;
}
