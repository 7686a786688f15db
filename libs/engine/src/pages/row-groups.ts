import type { SourceGroup } from './sources.ts';

/** A row group of a new file. */
export interface RowGroup {
  /** Its rows are those of the selection from `start` up to `end`. */
  start: number;
  end: number;
  /** All of them are among the sources' rows from `from` up to `to`. */
  from: number;
  to: number;
  /** Whether it has every row of that span in order, and the span is made of whole source groups. */
  isIntact: boolean;
}

export interface RowGroupLimits {
  maxRows: number;
  /** The most memory that one column of a span may take. */
  spanBytes: number;
  /** Where the file's recent rows begin in the selection. */
  recentStart: number;
  /** The codec of the new file. */
  codec: number;
}

const MAX_ROWS = 122_880;
const MAX_RAW_BYTES = 64 * 1024 * 1024;
/** The memory that a slot takes in `ColumnRows`, besides its value. */
const SLOT_BYTES = 6;
/** Updates mostly fall on recent rows, and a row group without any is copied. So these get smaller groups. */
const RECENT_SHARE = 1 / 4;
/** A source group with a smaller share of the most rows is joined with its neighbours, since many small groups are slow to scan. */
const MIN_COPIED_SHARE = 1 / 3;

export function maxRowsFor(sources: SourceGroup[]): number {
  const bytes = sources
    .flatMap(({ chunks }) => chunks)
    .reduce((sum, chunk) => sum + (chunk?.rawSize ?? 0), 0);
  const rows = sources.reduce((sum, group) => sum + group.rows, 0);
  return Math.min(MAX_ROWS, Math.ceil((MAX_RAW_BYTES * rows) / Math.max(bytes, 1)) || 1);
}

/** Estimates the memory that the widest column of any span of the sources' rows takes. */
export class SpanSizes {
  /** Each source group's first row, and then the number of all rows. */
  readonly firstRows = [0];
  private readonly bytesBefore = [0];

  constructor(sources: SourceGroup[]) {
    for (const { rows, chunks } of sources) {
      const sizes = chunks.map((chunk) => (chunk ? chunk.rawSize + chunk.valueCount * SLOT_BYTES : 0));
      this.firstRows.push(this.firstRows.at(-1)! + rows);
      this.bytesBefore.push(this.total + sizes.reduce((most, size) => Math.max(most, size), rows));
    }
  }

  get total(): number {
    return this.bytesBefore.at(-1)!;
  }

  /** The end of the longest span from this row that takes at most `bytes`, or else of that row alone. */
  endOfSpan(from: number, bytes: number): number {
    const limit = interpolate(from, this.firstRows, this.bytesBefore) + bytes;
    if (limit >= this.total) return this.firstRows.at(-1)!;
    return Math.max(from + 1, Math.floor(interpolate(limit, this.bytesBefore, this.firstRows)));
  }
}

function interpolate(x: number, xs: number[], ys: number[]): number {
  const i = xs.findLastIndex((each) => each <= x);
  return ys[i]! + ((x - xs[i]!) * (ys[i + 1]! - ys[i]!)) / (xs[i + 1]! - xs[i]!);
}

interface Run {
  start: number;
  end: number;
}

/**
 * Cuts a run of an ascending selection into row groups. A large source group that is selected whole stays as
 * it is, so that it can be copied. Small ones are joined but not cut, so that their pages can be.
 */
export function planRowGroups(
  sources: SourceGroup[],
  selection: Int32Array,
  run: Run,
  limits: RowGroupLimits,
): RowGroup[] {
  const sizes = new SpanSizes(sources);
  const intact = intactRunsIn(selection, run, sources, sizes.firstRows, limits.codec);
  const recentRows = Math.ceil(limits.maxRows * RECENT_SHARE);
  const recentStart = run.end - limits.recentStart >= recentRows / 2 ? limits.recentStart : run.end;
  const isLarge = ({ start, end }: Run): boolean =>
    end - start >= (end > recentStart ? recentRows : limits.maxRows) * MIN_COPIED_SHARE;

  const groups: RowGroup[] = [];
  const add = (start: number, end: number): void => {
    const whole = intact.filter((each) => each.start >= start && each.end <= end);
    const from = selection[start]!;
    const to = selection[end - 1]! + 1;
    const rows = whole.reduce((sum, each) => sum + each.end - each.start, 0);
    groups.push({ start, end, from, to, isIntact: rows === end - start && rows === to - from });
  };
  const cut = (first: number, last: number, maxRows: number): void => {
    for (let start = first; start < last;) {
      const even = start + Math.ceil((last - start) / Math.ceil((last - start) / maxRows));
      const wanted = intact.find((each) => each.start < even && even < each.end)?.end ?? even;
      const fitting = firstAtLeast(
        selection,
        start,
        last,
        sizes.endOfSpan(selection[start]!, limits.spanBytes),
      );
      add(start, (start = Math.min(wanted, fitting)));
    }
  };
  let done = run.start;
  for (const kept of [...intact.filter(isLarge), { start: run.end, end: run.end }]) {
    const boundary =
      intact.find(({ start, end }) => start < recentStart && recentStart < end)?.start ?? recentStart;
    // A few old rows in front of the recent ones get no group of their own.
    const split = boundary - done < recentRows / 2 ? done : Math.min(boundary, kept.start);
    cut(done, split, limits.maxRows);
    cut(split, kept.start, kept.start > recentStart ? recentRows : limits.maxRows);
    if (kept.end > kept.start) add(kept.start, kept.end);
    done = kept.end;
  }
  return groups;
}

/** Where the selection has a whole source group, whose pages have the new file's codec. */
function intactRunsIn(
  selection: Int32Array,
  run: Run,
  sources: SourceGroup[],
  firstRows: number[],
  codec: number,
): Run[] {
  return sources.flatMap(({ rows, chunks }, i) => {
    const first = firstRows[i]!;
    const start = firstAtLeast(selection, run.start, run.end, first);
    if (firstAtLeast(selection, start, run.end, first + rows) - start !== rows) return [];
    if (chunks.some((chunk) => chunk && chunk.codec !== codec)) return [];
    for (let row = 0; row < rows; row++) if (selection[start + row] !== first + row) return [];
    return [{ start, end: start + rows }];
  });
}

function firstAtLeast(ascending: Int32Array, start: number, end: number, value: number): number {
  let low = start;
  for (let high = end; low < high;) {
    const middle = (low + high) >>> 1;
    if (ascending[middle]! < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
