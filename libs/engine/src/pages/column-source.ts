import type { Leaf } from '../parquet/parquet-schema.ts';
import { ChunkReader } from './chunk-reader.ts';
import type { ColumnRows } from './column-rows.ts';
import type { SourceChunk } from './sources.ts';

/** One leaf's part of a `SourceGroup`. */
export interface SourcePart {
  rows: number;
  chunk: SourceChunk | null;
}

/** One leaf column of all sources, read a span of rows at a time. */
export class ColumnSource {
  private readonly parts: (SourcePart & { firstRow: number })[] = [];
  /** The reader that the last span ended in, which knows where its chunk's pages are. */
  private last: { chunk: SourceChunk; reader: ChunkReader } | undefined;
  private loaded = { from: 0, to: 0 };

  constructor(
    private readonly leaf: Leaf,
    parts: SourcePart[],
    private readonly rows: ColumnRows,
  ) {
    let firstRow = 0;
    for (const part of parts) {
      this.parts.push({ ...part, firstRow });
      firstRow += part.rows;
    }
  }

  /** The parts that hold any of the rows from `from` up to `to`. */
  partsIn(from: number, to: number): (SourcePart & { firstRow: number })[] {
    return this.parts.filter(({ firstRow, rows }) => firstRow < to && firstRow + rows > from);
  }

  /** Returns at least the rows from `from` up to `to`. They are valid until the next call. */
  load(from: number, to: number): ColumnRows {
    const { rows, leaf } = this;
    if (from >= this.loaded.from && to <= this.loaded.to) return rows;
    rows.reset(leaf, from);
    const parts = this.partsIn(from, to).map((part) => ({
      ...part,
      start: Math.max(0, from - part.firstRow),
      end: Math.min(part.rows, to - part.firstRow),
    }));
    const share = (sizeOf: (chunk: SourceChunk) => number): number =>
      parts.reduce(
        (sum, { chunk, start, end }) =>
          sum + (chunk ? Math.ceil((sizeOf(chunk) * (end - start)) / chunk.rows) : 0),
        0,
      );
    rows.reserve(
      share(({ rawSize }) => rawSize),
      share(({ valueCount }) => valueCount),
    );
    for (const { chunk, firstRow, start, end } of parts) {
      if (!chunk) rows.addRepeats(null, end - start);
      else {
        if (this.last?.chunk !== chunk)
          this.last = { chunk, reader: new ChunkReader(chunk.inflated ?? chunk, leaf) };
        const first = this.last.reader.read(rows, start, end);
        if (start > 0) rows.firstRow = firstRow + first;
      }
    }
    this.loaded = { from, to };
    return rows;
  }
}
