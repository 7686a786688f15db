import { crc32 } from 'node:zlib';
import {
  decodePageHeader,
  Encoding,
  LaketenderError,
  PageType,
  type Bounds,
  type PageHeader,
} from '@laketender/table-format';
import { decodeLevels, encodeLevels, trimIndexes } from '../parquet/levels.ts';
import { Repetition, type Leaf } from '../parquet/parquet-schema.ts';
import type { Chunk, Page } from '../parquet/parquet-writer.ts';
import type { Compressor } from './compression.ts';
import type { KeyIndex } from './key-index.ts';
import { converterFor, type ValueConverter } from './plain-values.ts';

export interface StagedLeaf {
  physicalType: number;
  repetitions: number[];
}

const ILLEGAL = 255;

/** Rewrites one column's chunks from DuckDB's form to Hudi's, page by page. */
export class ColumnFinisher {
  private readonly leaf: Leaf;
  private readonly converter: ValueConverter;
  /** For each of DuckDB's definition levels, ours. */
  private readonly definitions: Uint8Array;
  private readonly compress: Compressor;
  private readonly keys: KeyIndex | undefined;

  /** `keys` is given for the column of record keys. */
  constructor(leaf: Leaf, staged: StagedLeaf, compress: Compressor, keys: KeyIndex | undefined) {
    this.leaf = leaf;
    this.converter = converterFor(leaf, staged.physicalType);
    this.definitions = definitionMap(leaf, staged.repetitions);
    this.compress = compress;
    this.keys = keys;
  }

  /** The pages are copied and rewritten before this returns, and compressed in the background. */
  async finish(chunk: Buffer, bounds: Bounds | undefined): Promise<Chunk> {
    const rewritten: { header: PageHeader; raw: Buffer }[] = [];
    let nullCount = 0;
    for (let at = 0; at < chunk.length;) {
      const { header, length } = decodePageHeader(chunk.subarray(at));
      const body = chunk.subarray(at + length, (at += length + header.storedSize));
      if (header.type === PageType.dictionary) {
        rewritten.push({ header, raw: Buffer.from(this.plainValues(body)) });
      } else {
        const { raw, present } = this.dataPage(header, body);
        nullCount += header.valueCount - present;
        rewritten.push({ header, raw });
      }
    }
    const pages = await Promise.all(rewritten.map(({ header, raw }) => this.store(header, raw)));
    return { pages, statistics: { nullCount, bounds: bounds && this.converter.bounds(bounds) } };
  }

  private dataPage(
    { type, encoding, valueCount }: PageHeader,
    body: Buffer,
  ): { raw: Buffer; present: number } {
    const { leaf, definitions } = this;
    const isPlain = encoding === Encoding.plain;
    const isIndexed = encoding === Encoding.plainDictionary || encoding === Encoding.rleDictionary;
    if (type !== PageType.data || !(isPlain || isIndexed)) {
      throw new LaketenderError(
        `The column ${leaf.path.join('.')} was staged in an unexpected kind of page.`,
      );
    }
    const repeated = decodeLevels(body, valueCount, leaf.maxRepetition);
    const { levels, rest } = decodeLevels(repeated.rest, valueCount, definitions.length - 1);
    let present = 0;
    for (let i = 0; i < valueCount; i++) {
      const level = definitions[levels[i]!]!;
      if (level === ILLEGAL)
        throw new LaketenderError(
          `A row has a null in ${leaf.path.join('.')}, where the schema allows none.`,
        );
      if (level === leaf.maxDefinition) present++;
      levels[i] = level;
    }
    const raw = Buffer.concat([
      encodeLevels(repeated.levels, valueCount, leaf.maxRepetition),
      encodeLevels(levels, valueCount, leaf.maxDefinition),
      ...(isPlain ? [this.plainValues(rest)] : trimIndexes(rest, present)),
    ]);
    return { raw, present };
  }

  private plainValues(values: Buffer): Buffer {
    this.keys?.add(values);
    return this.converter.values(values);
  }

  private async store(header: PageHeader, raw: Buffer): Promise<Page> {
    const stored = await this.compress(raw);
    return {
      header: { ...header, rawSize: raw.length, storedSize: stored.length, crc: crc32(stored) | 0 },
      body: [stored],
    };
  }
}

/** DuckDB makes a node optional or required as it sees fit, and Hudi needs what the Avro schema says. */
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
