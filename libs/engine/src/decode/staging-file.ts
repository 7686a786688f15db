import type { Field, Primitive } from '@laketender/table-format/avro/table-schema';
import { columnName } from '../duckdb/sql.ts';
import { parquetSchemaOf } from '../parquet/parquet-schema.ts';
import { ParquetWriter } from '../parquet/parquet-writer.ts';
import { ColumnBuffer } from './column-buffer.ts';

const ROW_GROUP_BYTES = 8 * 1024 * 1024;
const HALF = 2 ** 32;

/**
 * An uncompressed Parquet file for DuckDB to read. Its last column is each row's position in the slice's log.
 */
export class StagingFile {
  readonly path: string;
  /** One buffer for each leaf column of the fields. */
  readonly columns: ColumnBuffer[];
  private readonly positions: ColumnBuffer;
  private readonly writer: ParquetWriter;
  private rows = 0;

  constructor(path: string, fields: Field[]) {
    const all = [...fields, stagedField({ kind: 'long' }, false)];
    const schema = parquetSchemaOf(all.map((field, position) => ({ ...field, name: columnName(position) })));
    const buffers = schema.leaves.map((leaf) => new ColumnBuffer(leaf));
    this.path = path;
    this.columns = buffers.slice(0, -1);
    this.positions = buffers.at(-1)!;
    this.writer = new ParquetWriter(path, schema, 'UNCOMPRESSED');
  }

  /** Ends a row whose values were added to `columns`. */
  endRow(position: number): void {
    this.positions.level(0, 0);
    this.positions.int64(position | 0, (position / HALF) | 0);
    this.rows++;
  }

  async flushIfFull(): Promise<void> {
    if (this.columns.reduce((sum, column) => sum + column.byteLength, 0) >= ROW_GROUP_BYTES)
      await this.flush();
  }

  async finish(): Promise<void> {
    await this.flush();
    await this.writer.finish();
  }

  close(): Promise<void> {
    return this.writer.close();
  }

  private async flush(): Promise<void> {
    if (this.rows === 0) return;
    for (const column of [...this.columns, this.positions]) {
      await this.writer.writeChunk({ pages: [column.drain()] }, this.rows);
    }
    this.rows = 0;
  }
}

export function stagedField(type: Primitive, nullable: boolean): Field {
  return { name: '', type, nullable, valueBranch: null, default: undefined };
}
