import { createReadStream } from 'node:fs';
import { LaketenderError } from '@laketender/common/errors';
import type { Field } from '@laketender/table-format/avro/table-schema';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { writePlainFile } from '../base-file/plain-file.ts';
import { DEFAULT_MEMORY_BYTES, shareMemory } from '../duckdb/memory.ts';
import { DuckDbSession } from '../duckdb/session.ts';
import { columnName, sqlType } from '../duckdb/sql.ts';
import type { Relation, Selection } from './relation.ts';
import { relationOf } from './relation-of.ts';
import { csvLine, TextTable, type Cell } from './text-formats.ts';
import { cellOf, jsonObjectOf, jsonOf } from './text-values.ts';

export type ReadFormat = 'table' | 'jsonl' | 'json' | 'csv' | 'parquet';

export interface ReadOptions {
  format: ReadFormat;
  /** Whether to read only the base files, without what their logs change. */
  readOptimized?: boolean | undefined;
  /** Which rows to read. By default, those of the latest snapshot. */
  selection?: Selection | undefined;
  /** Called with where a range ends, once all its rows have been yielded. */
  onRange?: ((range: NonNullable<Relation['range']>) => void) | undefined;
  memoryBytes?: number | undefined;
  signal?: AbortSignal | undefined;
}

interface TableScan {
  fields: Field[];
  /** Yields a query for each slice, which is valid until the next is asked for. */
  slices(db: DuckDbSession): AsyncGenerator<{ rows: string; task: string }>;
}

type Output = AsyncGenerator<string | Buffer>;

/** Yields the table's rows in a format, a piece at a time. Any refusal is thrown before the first row. */
export async function* readTable(table: HudiTable, options: ReadOptions): Output {
  const relation = await relationOf(table, options.selection ?? { kind: 'snapshot' }, options.readOptimized);
  // Each part is prepared twice, since keeping them all would take memory for every log block of the table.
  for (const part of relation.parts) await part.check();
  const scan = scanOf(relation);
  const { memoryBytes } = shareMemory(options.memoryBytes ?? DEFAULT_MEMORY_BYTES, 1);
  const db = await DuckDbSession.open({ memoryBytes, signal: options.signal });
  try {
    yield* WRITERS[options.format](scan, db);
  } finally {
    await db.close();
  }
  if (relation.range) options.onRange?.(relation.range);
}

function scanOf({ fields, parts }: Relation): TableScan {
  return {
    fields,
    async *slices(db) {
      for (const part of parts) {
        yield { rows: await part.rows(db), task: part.task };
        await db.clear();
      }
    },
  };
}

const WRITERS: Record<ReadFormat, (scan: TableScan, db: DuckDbSession) => Output> = {
  async *jsonl(scan, db) {
    for await (const batch of objects(scan, db)) yield `${batch.join('\n')}\n`;
  },

  async *json(scan, db) {
    let separator = '[\n';
    for await (const batch of objects(scan, db)) {
      yield separator + batch.join(',\n');
      separator = ',\n';
    }
    yield separator === ',\n' ? '\n]\n' : '[]\n';
  },

  async *csv(scan, db) {
    if (scan.fields.length > 0)
      yield csvLine(
        scan.fields.map(({ name }) => name),
        [],
      );
    const isText = scan.fields.map(({ type }) => type.kind === 'string' || type.kind === 'enum');
    for await (const batch of cells(scan, db)) yield batch.map((row) => csvLine(row, isText)).join('');
  },

  async *table(scan, db) {
    const table = new TextTable(scan.fields.map(({ name }) => name));
    for await (const batch of cells(scan, db)) yield table.add(batch);
    yield table.end();
  },

  async *parquet(scan, db) {
    if (scan.fields.length === 0)
      throw new LaketenderError('The table has no schema yet, and a Parquet file needs one.');
    const task = 'write the Parquet file';
    const declared = scan.fields.map(({ type }, i) => `${columnName(i)} ${sqlType(type)}`);
    await db.run(task, `CREATE TEMP TABLE result (${declared.join(', ')})`);
    for await (const slice of scan.slices(db)) await db.run(slice.task, `INSERT INTO result ${slice.rows}`);
    const file = db.newFile();
    await writePlainFile(db, task, 'FROM result', {
      path: file,
      codec: 'SNAPPY',
      columns: [...scan.fields.entries()],
    });
    yield* createReadStream(file) as AsyncIterable<Buffer>;
  },
};

function objects(scan: TableScan, db: DuckDbSession): AsyncGenerator<Cell[][]> {
  const members = scan.fields.map(({ name, type }, i): [string, string] => [
    name,
    jsonOf(columnName(i), type),
  ]);
  return batches(scan, db, [jsonObjectOf(members)]);
}

function cells(scan: TableScan, db: DuckDbSession): AsyncGenerator<Cell[][]> {
  return batches(
    scan,
    db,
    scan.fields.map(({ type }, i) => cellOf(columnName(i), type)),
  );
}

/** Each of `texts` is SQL of type VARCHAR. */
async function* batches(scan: TableScan, db: DuckDbSession, texts: string[]): AsyncGenerator<Cell[][]> {
  for await (const { rows, task } of scan.slices(db)) {
    yield* db.stream(task, `SELECT ${texts.join(', ')} FROM (${rows})`) as AsyncGenerator<Cell[][]>;
  }
}
