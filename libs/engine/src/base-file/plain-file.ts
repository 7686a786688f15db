import type { Field } from '@laketender/table-format/avro/table-schema';
import type { CodecName } from '@laketender/table-format/parquet/thrift';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName } from '../duckdb/sql.ts';
import { Change } from '../merge/change.ts';
import { writeBaseFiles, type WrittenFile } from './write-base-file.ts';

interface PlainFile {
  path: string;
  codec: CodecName;
  /** The columns to write, each with its position among the columns of the input rows. */
  columns: [position: number, field: Field][];
}

/**
 * Writes a Parquet file that belongs to no table. Its pages are rewritten like a base file's, since Spark
 * fails on DuckDB's short pages.
 */
export async function writePlainFile(
  db: DuckDbSession,
  task: string,
  rows: string,
  { path, codec, columns }: PlainFile,
): Promise<WrittenFile> {
  const values = columns.map(([position], i) => `given.${columnName(position)} AS ${columnName(i)}`);
  const output = {
    rows: `SELECT ${values.join(', ')}, ${Change.inserted} AS change FROM (${rows}) given`,
    name: path,
    path,
    codec,
  };
  const schema = { fields: columns.map(([, field]) => ({ ...field, nullable: true })), text: '' };
  return (await writeBaseFiles(db, [output], { schema, hasKeys: false }, task))[0]!;
}
