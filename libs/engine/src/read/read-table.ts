import { createReadStream } from 'node:fs';
import { LaketenderError, type Field, type HudiTable } from '@laketender/table-format';
import { writePlainFile } from '../base-file/plain-file.ts';
import { columnName, sqlType } from '../duckdb/sql.ts';
import { DEFAULT_MEMORY_BYTES, shareMemory } from '../duckdb/memory.ts';
import { Workbench } from '../duckdb/workbench.ts';
import { relationOf } from './relation-of.ts';
import type { Relation, Selection } from './relation.ts';
import { csvLine, TextTable, type Cell } from './text-formats.ts';
import { cellOf, jsonObjectOf, jsonOf } from './text-values.ts';

export type ReadFormat = 'table' | 'jsonl' | 'json' | 'csv' | 'parquet';

export interface ReadOptions {
  format: ReadFormat;
  /** Only the base files, without what their logs change. */
  readOptimized?: boolean | undefined;
  /** By default, the latest snapshot. */
  selection?: Selection | undefined;
  /** Called with where a range ends, once all its rows have been yielded. */
  onRange?: ((range: NonNullable<Relation['range']>) => void) | undefined;
  memoryBytes?: number | undefined;
  signal?: AbortSignal | undefined;
}

interface TableScan {
  fields: Field[];
  /** Yields a query for each slice, which is valid until the next is asked for. */
  slices(bench: Workbench): AsyncGenerator<{ rows: string; task: string }>;
}

type Output = AsyncGenerator<string | Buffer>;

/** Yields the table's rows in a format, a piece at a time. Any refusal is thrown before the first row. */
export async function* readTable(table: HudiTable, options: ReadOptions): Output {
  const relation = await relationOf(table, options.selection ?? { kind: 'snapshot' }, options.readOptimized);
  // Each part is prepared twice, since keeping them all would take memory for every log block of the table.
  for (const part of relation.parts) await part.check();
  const scan = scanOf(relation);
  const { memoryBytes } = shareMemory(options.memoryBytes ?? DEFAULT_MEMORY_BYTES, 1);
  const bench = await Workbench.open({ memoryBytes, signal: options.signal });
  try {
    yield* WRITERS[options.format](scan, bench);
  } finally {
    await bench.close();
  }
  if (relation.range) options.onRange?.(relation.range);
}

function scanOf({ fields, parts }: Relation): TableScan {
  return {
    fields,
    async *slices(bench) {
      for (const part of parts) {
        yield { rows: await part.rows(bench), task: part.task };
        await bench.clear();
      }
    },
  };
}

const WRITERS: Record<ReadFormat, (scan: TableScan, bench: Workbench) => Output> = {
  async *jsonl(scan, bench) {
    for await (const batch of objects(scan, bench)) yield `${batch.join('\n')}\n`;
  },

  async *json(scan, bench) {
    let separator = '[\n';
    for await (const batch of objects(scan, bench)) {
      yield separator + batch.join(',\n');
      separator = ',\n';
    }
    yield separator === ',\n' ? '\n]\n' : '[]\n';
  },

  async *csv(scan, bench) {
    if (scan.fields.length > 0)
      yield csvLine(
        scan.fields.map(({ name }) => name),
        [],
      );
    const isText = scan.fields.map(({ type }) => type.kind === 'string' || type.kind === 'enum');
    for await (const batch of cells(scan, bench)) yield batch.map((row) => csvLine(row, isText)).join('');
  },

  async *table(scan, bench) {
    const table = new TextTable(scan.fields.map(({ name }) => name));
    for await (const batch of cells(scan, bench)) yield table.add(batch);
    yield table.end();
  },

  async *parquet(scan, bench) {
    if (scan.fields.length === 0)
      throw new LaketenderError('The table has no schema yet, and a Parquet file needs one.');
    const task = 'write the Parquet file';
    const declared = scan.fields.map(({ type }, i) => `${columnName(i)} ${sqlType(type)}`);
    await bench.run(task, `CREATE TEMP TABLE result (${declared.join(', ')})`);
    for await (const slice of scan.slices(bench))
      await bench.run(slice.task, `INSERT INTO result ${slice.rows}`);
    const file = bench.newFile();
    await writePlainFile(bench, task, 'FROM result', {
      path: file,
      codec: 'SNAPPY',
      columns: [...scan.fields.entries()],
    });
    yield* createReadStream(file) as AsyncIterable<Buffer>;
  },
};

function objects(scan: TableScan, bench: Workbench): AsyncGenerator<Cell[][]> {
  const members = scan.fields.map(({ name, type }, i): [string, string] => [
    name,
    jsonOf(columnName(i), type),
  ]);
  return batches(scan, bench, [jsonObjectOf(members)]);
}

function cells(scan: TableScan, bench: Workbench): AsyncGenerator<Cell[][]> {
  return batches(
    scan,
    bench,
    scan.fields.map(({ type }, i) => cellOf(columnName(i), type)),
  );
}

/** Each of `texts` is SQL of type VARCHAR. */
async function* batches(scan: TableScan, bench: Workbench, texts: string[]): AsyncGenerator<Cell[][]> {
  for await (const { rows, task } of scan.slices(bench)) {
    yield* bench.stream(task, `SELECT ${texts.join(', ')} FROM (${rows})`) as AsyncGenerator<Cell[][]>;
  }
}
