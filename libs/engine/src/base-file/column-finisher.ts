import { crc32 } from 'node:zlib';
import { LaketenderError } from '@laketender/common/errors';
import {
  decodePageHeader,
  Encoding,
  PageType,
  type Bounds,
  type CodecName,
  type PageHeader,
} from '@laketender/table-format/parquet/thrift';
import { decodeLevels, encodeLevels, encodeRun, soleRunOf, trimIndexes } from '../parquet/levels.ts';
import { Repetition, type Leaf } from '../parquet/parquet-schema.ts';
import type { Chunk, Page } from '../parquet/parquet-writer.ts';
import { compressorFor, type Compressor } from './compression.ts';
import type { KeyIndex } from './key-index.ts';
import { constantConverter, converterFor, type ValueConverter } from './plain-values.ts';

export interface StagedLeaf {
  physicalType: number;
  repetitions: number[];
}

export interface ColumnRole {
  /** Set only for the record key column, whose values are added to this index. */
  keys?: KeyIndex | undefined;
  /** The value of every row, which was left out of the staged file. */
  constant?: string | undefined;
}

const ILLEGAL = 255;

/** Rewrites one column's chunks from DuckDB's form to Hudi's, page by page. */
export class ColumnFinisher {
  private readonly leaf: Leaf;
  private readonly converter: ValueConverter;
  /** Maps each of DuckDB's definition levels to the level in the finished file. */
  private readonly definitions: Uint8Array;
  private readonly compressors: Record<'dictionary' | 'indexes' | 'plain', Compressor>;
  private readonly keys: KeyIndex | undefined;

  constructor(leaf: Leaf, staged: StagedLeaf, codec: CodecName, { keys, constant }: ColumnRole) {
    this.leaf = leaf;
    this.converter =
      constant === undefined ? converterFor(leaf, staged.physicalType) : constantConverter(constant);
    this.definitions = definitionMap(leaf, staged.repetitions);
    this.compressors = {
      dictionary: compressorFor(codec),
      indexes: compressorFor(codec),
      plain: compressorFor(codec),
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
    const repeated = decodeLevels(body, leaf.maxRepetition > 0 ? valueCount : 0, leaf.maxRepetition);
    const { section, rest, present } = this.definitionLevels(repeated.rest, valueCount);
    return {
      levels: [encodeLevels(repeated.levels, valueCount, leaf.maxRepetition), section],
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
      if (level === ILLEGAL) this.refuseNull();
      const present = level === maxDefinition ? count : 0;
      return { section: encodeRun(level, count, maxDefinition), rest: run.rest, present };
    }
    const { levels, rest } = decodeLevels(page, count, definitions.length - 1);
    let present = 0;
    for (let i = 0; i < count; i++) {
      const level = definitions[levels[i]!]!;
      if (level === ILLEGAL) this.refuseNull();
      present += Number(level === maxDefinition);
      levels[i] = level;
    }
    return { section: encodeLevels(levels, count, maxDefinition), rest, present };
  }

  private refuseNull(): never {
    throw new LaketenderError(
      `A row has a null in ${this.leaf.path.join('.')}, where the schema allows none.`,
    );
  }

  private plainValues(values: Buffer): Buffer {
    this.keys?.add(values);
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

/**
 * Maps staged definition levels to final ones. DuckDB makes a node optional or required as it sees fit, and
 * Hudi needs what the Avro schema says.
 */
function definitionMap(leaf: Leaf, staged: number[]): Uint8Array {
  const isRepeated = (repetition: number | undefined): boolean => repetition === Repetition.repeated;
  if (
    staged.length !== leaf.repetitions.length ||
    staged.some((each, i) => isRepeated(each) !== isRepeated(leaf.repetitions[i]))
  ) {
    throw new LaketenderError(`The column ${leaf.path.join('.')} was staged with the wrong nesting.`);
  }
  const map = [0];
  let level = 0;
  leaf.repetitions.forEach((wanted, depth) => {
    if (wanted !== Repetition.required) level++;
    if (staged[depth] === Repetition.required) map.pop();
    else if (wanted === Repetition.required) map[map.length - 1] = ILLEGAL;
    map.push(level);
  });
  return Uint8Array.from(map);
}
