import type { InputRow } from '@laketender/table-format';
import type { Database, KeyRange, TableDescription } from './database.ts';

const LEAST_ROWS_OF_A_LANE = 1000;
const [FIRST_CHUNK_ROWS, MOST_CHUNK_ROWS] = [100, 10_000];
const CHUNK_BYTES = 2 * 1024 * 1024;

/**
 * Copies a table by ranges of its key, several at once. The chunks are of different moments, but each is later than
 * the position from which the log is then replayed, and so every row ends at its latest version. No long transaction
 * burdens the source, and a copy goes on after a crash from the ranges that are left.
 */
export class TableCopy {
  private chunkRows = FIRST_CHUNK_ROWS;

  constructor(
    private readonly database: Database,
    private readonly table: TableDescription,
  ) {}

  async plan(lanes: number): Promise<KeyRange[]> {
    const step = Math.max(LEAST_ROWS_OF_A_LANE, Math.ceil((await this.database.estimateRows()) / lanes));
    const keysOnly = {
      ...this.table,
      columns: this.table.columns.filter(({ name }) => this.table.key.includes(name)),
    };
    const ranges: KeyRange[] = [{ after: null, last: null }];
    while (ranges.length < lanes) {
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

  /** The next rows of each range, and the ranges that are then left. */
  async next(ranges: KeyRange[]): Promise<{ rows: InputRow[]; left: KeyRange[] }> {
    const limit = this.chunkRows;
    const chunks = await Promise.all(
      ranges.map((range) => this.database.select(this.table, `${this.clausesOf(range)} LIMIT ${limit}`)),
    );
    const rows = chunks.flat();
    const sizeOf = (value: unknown): number =>
      (typeof value === 'string' || Buffer.isBuffer(value) ? value.length : 0) + 16;
    const bytes = rows.reduce(
      (sum, row) => Object.values(row).reduce((inner: number, value) => inner + sizeOf(value), sum),
      1,
    );
    this.chunkRows = Math.max(
      1,
      Math.min(limit * 4, MOST_CHUNK_ROWS, Math.floor((CHUNK_BYTES * rows.length) / bytes)),
    );
    const left = ranges.flatMap(({ last }, i) =>
      chunks[i]!.length < limit ? [] : [{ after: this.keyOf(chunks[i]!.at(-1)!), last }],
    );
    return { rows, left };
  }

  keyOf(row: InputRow): unknown[] {
    return this.table.key
      .map((name) => row[name])
      .map((value) => (Buffer.isBuffer(value) ? value.toString('base64') : value));
  }

  private clausesOf({ after, last }: KeyRange): string {
    const names = this.table.key.map((name) => this.database.name(name));
    // MariaDB uses no index to compare rows, so the comparison is spelt out, with a plain bound on the first column.
    const compare = (values: unknown[], sign: '<' | '>', orEqual: string): string => {
      const literals = values.map((value, i) =>
        this.database.literal(
          value,
          this.table.columns.find(({ name }) => name === this.table.key[i])!,
        ),
      );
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
