import { crc32, gzipSync } from 'node:zlib';
import {
  Codec,
  encodePageHeader,
  Encoding,
  PageType,
  type CodecName,
  type PageHeader,
} from '@laketender/table-format/parquet/thrift';
import { loadCodecs } from '../parquet/codecs.ts';
import { compressorFor, type Compressor } from '../parquet/compression.ts';
import { KeyIndex } from '../parquet/key-index.ts';
import type { Leaf } from '../parquet/parquet-schema.ts';
import { summaryOf, type PageSummary } from '../parquet/parquet-writer.ts';
import type { ThreadJob } from '../threads/job.ts';
import { ChunkReader, ownFormOf } from './chunk-reader.ts';
import { ColumnRows } from './column-rows.ts';
import { ColumnSource, type SourcePart } from './column-source.ts';
import { hasSameRows } from './compare-rows.ts';
import { encodeRows } from './encode-rows.ts';
import { Spill, type Extent } from './local-bytes.ts';
import type { RowGroup } from './row-groups.ts';
import type { SourceChunk } from './sources.ts';
import { joinRanges, rangeOf, type ValueRange } from './value-range.ts';

export interface ColumnsToMove {
  columns: ColumnToMove[];
  /** The sources' rows that the new files are to have, in order. */
  selection: Int32Array;
  files: { name: string; groups: RowGroup[] }[];
  codec: CodecName;
  /** A name for a new scratch file. */
  spill: string;
}

export interface ColumnToMove {
  leaf: Leaf;
  parts: SourcePart[];
  /** Record keys are indexed, and the file name is replaced. */
  role: 'key' | 'file name' | 'value';
  /** For the key: the footer of the base file, if all its keys stay and no other source is copied. */
  baseFooter?: ReadonlyMap<string, string> | undefined;
}

/** One column of one new file. */
export interface MovedColumn {
  chunks: MovedChunk[];
  /** The footer's entries for the bloom filter and the key range, if this is the record key. */
  keyEntries: Record<string, string>;
}

export interface MovedChunk {
  /** Where its bytes are: in the spill, or still in the sources. */
  extents: Extent[];
  /** The checksum of its page headers, which hold the checksums of the pages that were verified. */
  crc: number;
  summary: PageSummary;
  range: ValueRange;
  /** False if the chunk reads back with other rows than it was to have. */
  isRight: boolean;
}

/** Makes the chunks of some columns, for all row groups. The result has each column of each file. */
export const MOVE_COLUMNS: ThreadJob<ColumnsToMove, MovedColumn[][]> = {
  name: 'move columns',
  async run(order) {
    const chunks = order.columns.flatMap(({ parts }) => parts.flatMap(({ chunk }) => chunk ?? []));
    await loadCodecs([Codec[order.codec], ...chunks.map(({ codec }) => codec)]);
    // Nothing below waits, so the buffers that these modules reuse serve one job at a time.
    const spill = new Spill(order.spill);
    try {
      return order.columns.map((column) => {
        const mover = new ColumnMover(column, order, spill);
        return order.files.map((file) => mover.move(file));
      });
    } finally {
      spill.close();
    }
  },
};

const sourceRows = new ColumnRows();
const writtenRows = new ColumnRows();
/** Keys and ranges are read from a copied chunk in spans of this many rows. */
const SCANNED_ROWS = 131_072;

class ColumnMover {
  private readonly leaf: Leaf;
  private readonly source: ColumnSource;
  private readonly compressors: Record<'dictionary' | 'indexes' | 'plain', Compressor>;
  private keys: KeyIndex | undefined;

  constructor(
    private readonly column: ColumnToMove,
    private readonly order: ColumnsToMove,
    private readonly spill: Spill,
  ) {
    this.leaf = column.leaf;
    this.source = new ColumnSource(column.leaf, column.parts, sourceRows);
    const compressor = (): Compressor => compressorFor<Uint8Array>(order.codec, gzipSync);
    this.compressors = { dictionary: compressor(), indexes: compressor(), plain: compressor() };
  }

  move({ name, groups }: ColumnsToMove['files'][number]): MovedColumn {
    const { role, baseFooter } = this.column;
    const rows = groups.reduce((sum, { start, end }) => sum + end - start, 0);
    this.keys = role === 'key' ? new KeyIndex(rows, baseFooter) : undefined;
    const chunks = groups.map((group) => {
      if (role === 'file name') return this.repeat(name, group.end - group.start);
      return this.copy(group) ?? this.gather(group);
    });
    return { chunks, keyEntries: this.keys?.footerEntries() ?? {} };
  }

  /**
   * Takes an intact group's pages as they are. Returns null if they do not fit the new file, if several chunks
   * have their own dictionaries, or if a page has no checksum to show that it is sound.
   */
  private copy({ from, to, isIntact }: RowGroup): MovedChunk | null {
    if (!isIntact) return null;
    const parts = this.source.partsIn(from, to);
    const fits = (chunk: SourceChunk | null): chunk is SourceChunk =>
      chunk !== null &&
      chunk.isInForm &&
      chunk.codec === Codec[this.order.codec] &&
      !(chunk.hasDictionary && parts.length > 1);
    const chunks = parts.map(({ chunk }) => chunk);
    if (!chunks.every(fits)) return null;
    let crc = 0;
    const pages = chunks.flatMap((chunk) => {
      const checked = new ChunkReader(chunk, this.leaf).check(crc);
      crc = checked.crc;
      return checked.pages;
    });
    const summary = summaryOf(pages);
    // Decoding names the fault of a chunk whose pages disagree with its footer.
    const slots =
      this.leaf.maxRepetition > 0 ? chunks.reduce((sum, { valueCount }) => sum + valueCount, 0) : to - from;
    const isDictionaryRight = summary.dictionarySize > 0 === chunks[0]!.hasDictionary;
    if (
      summary.valueCount !== slots ||
      !isDictionaryRight ||
      pages.some(({ header }) => header.crc === undefined)
    )
      return null;
    const needsKeys = this.keys && !this.keys.isContinued;
    const ranges = chunks.map((chunk) => (needsKeys ? null : chunk.range) ?? this.scan(chunk));
    const extents = chunks.map(({ path, name, offset, length }) => ({ path, name, offset, length }));
    return { extents, crc, summary, range: joinRanges(this.leaf, ranges), isRight: true };
  }

  /** Reads the range, and the keys, of a chunk that is copied. */
  private scan(chunk: SourceChunk): ValueRange {
    const reader = new ChunkReader(chunk.inflated ?? chunk, this.leaf);
    // The pages of a repeated leaf need not end with a row, so it is read at once.
    const step = this.leaf.maxRepetition > 0 ? chunk.rows : SCANNED_ROWS;
    const ranges: ValueRange[] = [];
    for (let row = 0; row < chunk.rows; row += writtenRows.rowCount) {
      writtenRows.reset(this.leaf, row);
      reader.read(writtenRows, row, Math.min(chunk.rows, row + step));
      ranges.push(this.describe(writtenRows));
    }
    return joinRanges(this.leaf, ranges);
  }

  private gather({ start, end, from, to }: RowGroup): MovedChunk {
    const source = this.source.load(from, to);
    const rows = source.isConstant
      ? new Int32Array(end - start).fill(from)
      : this.order.selection.subarray(start, end);
    return this.write(source, rows);
  }

  private repeat(text: string, count: number): MovedChunk {
    const plain = Buffer.from(`\0\0\0\0${text}`);
    plain.writeUInt32LE(plain.length - 4);
    sourceRows.reset(this.leaf, 0);
    sourceRows.addRepeats(plain, 1);
    return this.write(sourceRows, new Int32Array(count));
  }

  /** Writes a chunk of these rows, reads it back, and compares every value with the source's. */
  private write(source: ColumnRows, rows: Int32Array): MovedChunk {
    const { leaf, spill } = this;
    const offset = spill.size;
    const pages: { header: PageHeader; headerLength: number }[] = [];
    let crc = 0;
    for (const { body, ...kind } of encodeRows(source, rows)) {
      const stored = this.compressorOf(kind)(body);
      const header = { ...kind, rawSize: body.length, storedSize: stored.length, crc: crc32(stored) | 0 };
      const headerBytes = encodePageHeader(header);
      pages.push({ header, headerLength: headerBytes.length });
      crc = crc32(headerBytes, crc);
      spill.append([headerBytes, stored]);
    }
    const summary = summaryOf(pages);
    const extent = { path: spill.path, name: spill.path, offset, length: summary.storedSize };
    const form = ownFormOf(leaf);
    const written = { ...summary, ...extent, codec: Codec[this.order.codec], rows: rows.length, form };
    writtenRows.reset(leaf, 0);
    writtenRows.reserve(summary.rawSize, summary.valueCount);
    new ChunkReader(written, leaf).read(writtenRows, 0, rows.length);
    const isRight = hasSameRows(source, rows, writtenRows);
    return { extents: [extent], crc, summary, range: this.describe(writtenRows), isRight };
  }

  private compressorOf({ type, encoding }: Pick<PageHeader, 'type' | 'encoding'>): Compressor {
    const { dictionary, indexes, plain } = this.compressors;
    return type === PageType.dictionary ? dictionary : encoding === Encoding.plain ? plain : indexes;
  }

  /** Returns the range of rows that are in the new file, and adds any keys to its index. */
  private describe(rows: ColumnRows): ValueRange {
    if (this.keys) addKeys(rows, this.keys);
    return rangeOf(rows);
  }
}

function addKeys(rows: ColumnRows, keys: KeyIndex): void {
  const { definitions, values, heap, slotCount } = rows;
  const { maxDefinition } = rows.leaf;
  for (let slot = 0; slot < slotCount; slot++) {
    if (definitions[slot] !== maxDefinition) continue;
    const offset = rows.offsetOf(values[slot]!);
    keys.add(heap, offset + 4, offset + rows.lengthAt(offset));
  }
}
