import type { InputRow } from '@laketender/table-format/record/change';
import type { Database, KeyRange, TableDescription } from './database.ts';

export interface Chunk {
  rows: InputRow[];
  bytes: number;
  left: KeyRange[];
}

export const WHOLE_TABLE: KeyRange = { after: null, last: null };

const MIN_ROWS_PER_RANGE = 1000;
const FIRST_CHUNK_ROWS = 100;
const MAX_CHUNK_ROWS = 10_000;
const MAX_LOOKUP_ROWS = 500;
const CHUNK_BYTES = 2 * 1024 * 1024;

/**
 * Copies a table by key ranges, several at once. The chunks are read at different times, but always after the
 * position from which the log is then replayed, so every row ends at its latest version. No long transaction
 * burdens the source, and after a crash the copy resumes from the ranges that are left.
 */
export class TableCopy {
  private chunkRows = FIRST_CHUNK_ROWS;

  constructor(
    private readonly database: Database,
    readonly table: TableDescription,
  ) {}

  async plan(concurrency: number): Promise<KeyRange[]> {
    const step = Math.max(MIN_ROWS_PER_RANGE, Math.ceil((await this.database.estimateRows()) / concurrency));
    const keysOnly = withOnly(this.table, this.table.key);
    const ranges: KeyRange[] = [{ ...WHOLE_TABLE }];
    while (ranges.length < concurrency) {
      const open = ranges.at(-1)!;
      const [row] = await this.database.select(
        keysOnly,
        `${this.clausesOf(open)} LIMIT 1 OFFSET ${step - 1}`,
      );
      if (!row) break;
      open.last = this.keyOf(row);
      ranges.push({ after: open.last, last: null });
    }
    return ranges;
  }

  /** Reads the next rows of each range, and returns them with the ranges that are left. */
  async next(ranges: KeyRange[], maxRows = Infinity): Promise<Chunk> {
    const limit = Math.min(this.chunkRows, maxRows);
    const chunks = await Promise.all(
      ranges.map((range) => this.database.select(this.table, `${this.clausesOf(range)} LIMIT ${limit}`)),
    );
    const rows = chunks.flat();
    const left = ranges.flatMap(({ last }, i) =>
      chunks[i]!.length < limit ? [] : [{ after: this.keyOf(chunks[i]!.at(-1)!), last }],
    );
    return { rows, left, bytes: this.measure(rows) };
  }

  /** How many keys to pass to `lookUp` at once. */
  get lookupRows(): number {
    return Math.min(this.chunkRows, MAX_LOOKUP_ROWS);
  }

  /**
   * Reads the source's current rows for the keys of `wanted`, and returns a function that finds each by key.
   */
  async lookUp(wanted: InputRow[]): Promise<(row: InputRow) => InputRow | undefined> {
    const conditionOf = (row: InputRow): string =>
      this.literalsOf(this.keyOf(row))
        .map((literal, i) => `${this.database.name(this.table.key[i]!)} = ${literal}`)
        .join(' AND ');
    const rows = await this.database.select(this.table, `WHERE ${wanted.map(conditionOf).join(' OR ')}`);
    this.measure(rows);
    const found = new Map(rows.map((row) => [this.keyTextOf(row), row]));
    return (row) => found.get(this.keyTextOf(row));
  }

  keyOf(row: InputRow): unknown[] {
    return this.table.key
      .map((name) => row[name])
      .map((value) => (Buffer.isBuffer(value) ? value.toString('base64') : value));
  }

  keyTextOf(row: InputRow): string {
    return JSON.stringify(this.keyOf(row).map(String));
  }

  /** Returns the approximate size of the rows in bytes, and sizes the next chunk accordingly. */
  private measure(rows: InputRow[]): number {
    const sizeOf = (value: unknown): number =>
      (typeof value === 'string' || Buffer.isBuffer(value) ? value.length : 0) + 16;
    const bytes = rows.reduce(
      (sum, row) => Object.values(row).reduce((inner: number, value) => inner + sizeOf(value), sum),
      1,
    );
    if (rows.length > 0) {
      const fitting = Math.floor((CHUNK_BYTES * rows.length) / bytes);
      this.chunkRows = Math.max(1, Math.min(this.chunkRows * 4, MAX_CHUNK_ROWS, fitting));
    }
    return bytes;
  }

  private literalsOf(key: unknown[]): string[] {
    const { columns } = this.table;
    return this.table.key.map((name, i) =>
      this.database.literal(
        key[i],
        columns.find((column) => column.name === name)!,
      ),
    );
  }

  private clausesOf({ after, last }: KeyRange): string {
    const names = this.table.key.map((name) => this.database.name(name));
    // MariaDB uses no index to compare row values, so the comparison is written out column by column, with a
    // plain bound on the first column.
    const compare = (values: unknown[], sign: '<' | '>', orEqual: string): string => {
      const literals = this.literalsOf(values);
      const from = (i: number): string =>
        i === names.length - 1
          ? `${names[i]} ${sign}${orEqual} ${literals[i]}`
          : `${names[i]} ${sign}= ${literals[i]} AND (${names[i]} ${sign} ${literals[i]} OR ${from(i + 1)})`;
      return from(0);
    };
    const conditions = [after && compare(after, '>', ''), last && compare(last, '<', '=')].filter(Boolean);
    return `WHERE ${conditions.join(' AND ') || 'true'} ORDER BY ${names.join(', ')}`;
  }
}

export function withOnly(table: TableDescription, names: string[]): TableDescription {
  return { ...table, columns: table.columns.filter(({ name }) => names.includes(name)) };
}
