import type { CodecName, Field } from '@laketender/table-format';
import { columnName } from '../duckdb/sql.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import { Change } from '../merge/change.ts';
import { writeBaseFiles, type WrittenFile } from './write-base-file.ts';

interface PlainFile {
  path: string;
  codec: CodecName;
  /** Each with its position among the columns of the rows. */
  columns: [position: number, field: Field][];
}

/** A Parquet file that is in no table. It too must be finished, since Spark fails on DuckDB's short pages. */
export async function writePlainFile(
  bench: Workbench,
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
  return (await writeBaseFiles(bench, [output], { schema, hasKeys: false }, task))[0]!;
}
