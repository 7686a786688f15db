import { stagedField, StagingFile } from '../decode/staging-file.ts';
import { parquetScan } from '../duckdb/sql.ts';

/** A scratch file that passes rows of strings and ints to DuckDB. An extra last column numbers the rows. */
export class ScratchRows extends StagingFile {
  private count = 0;

  constructor(path: string, kinds: ('string' | 'int')[]) {
    super(
      path,
      kinds.map((kind) => stagedField({ kind }, false)),
    );
  }

  /** SQL that reads the finished file. */
  get scan(): string {
    return parquetScan([this.path], this.columns.length + 1);
  }

  add(values: (string | number)[]): void {
    for (const [position, value] of values.entries()) {
      const column = this.columns[position]!;
      column.level(0, 0);
      if (typeof value === 'string') column.string(value);
      else column.int32(value);
    }
    this.endRow(this.count++);
  }
}
