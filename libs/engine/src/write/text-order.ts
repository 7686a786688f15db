import { RefusedError } from '@laketender/common/errors';
import type { TableSchema } from '@laketender/table-format/avro/table-schema';
import { quoted, type TypedColumn } from '@laketender/table-format/record/change';
import { positionOfColumn } from '@laketender/table-format/record/column-types';
import { typeAt } from '@laketender/table-format/record/key-generator';
import type { DuckDbSession } from '../duckdb/session.ts';
import { text } from '../duckdb/sql.ts';
import type { Batch } from './batch.ts';
import type { KeyFiles } from './key-files.ts';
import { ROUTING_TASK, type Routing } from './routing.ts';
import { loadVersions, orderingTextOf } from './versions.ts';

const NUMBER = text(String.raw`-?\d+(\.\d+)?`);
const TIME = text(String.raw`\d{4}-\d\d?-\d\d?([T ]\d\d?:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?`);

/**
 * Hudi compares a text ordering field by its characters, which is wrong for some formats of numbers and
 * times. This class refuses a write in which the wrong row would win, unless the user has declared the field
 * as text.
 */
export class TextOrder {
  private readonly fields: { name: string; position: number; given: string }[];

  constructor(ordering: string[], schema: TableSchema, declared: TypedColumn[] = []) {
    this.fields = ordering
      .map((name, position) => ({ name, position, given: orderingTextOf(position, ordering.length) }))
      .filter(({ name }) => typeAt(schema.fields, name)?.kind === 'string')
      .filter(({ name }) => positionOfColumn(declared, name) < 0);
  }

  /** A table's first batch fixes the field's type, so its values are compared across all keys. */
  async checkFirstBatch(db: DuckDbSession, batch: Batch): Promise<void> {
    for (const { name, given } of this.fields)
      await refuseMisorder(db, name, `SELECT '' AS row_id, ${given} AS spelt FROM (${await batch.seal()})`);
  }

  /** Compares each key's versions among `events` and in the table. */
  async checkVersions(routing: Routing, keyFiles: KeyFiles): Promise<void> {
    const isSpelt = this.fields.map(({ given }) => `${kindOf(given)} IS NOT NULL`).join(' OR ');
    if (!isSpelt || !(await loadVersions(routing, keyFiles, isSpelt))) return;
    for (const { name, position } of this.fields)
      await refuseMisorder(
        routing.db,
        name,
        `SELECT [scope, key] AS row_id, value${position} AS spelt FROM versions`,
      );
  }
}

function kindOf(spelt: string): string {
  return `CASE WHEN regexp_full_match(${spelt}, ${NUMBER}) THEN 'double'
    WHEN regexp_full_match(${spelt}, ${TIME}) THEN 'timestamp' END`;
}

async function refuseMisorder(db: DuckDbSession, field: string, values: string): Promise<void> {
  const [found] = await db.run(
    ROUTING_TASK,
    `SELECT kind, spelt, lag(spelt) OVER as_text FROM (
       SELECT *, if(kind = 'double', try_cast(spelt AS DOUBLE), epoch_us(try_cast(spelt AS TIMESTAMPTZ))) AS meant
       FROM (SELECT DISTINCT *, ${kindOf('spelt')} AS kind FROM (${values})) WHERE kind IS NOT NULL
     ) WHERE meant IS NOT NULL
     WINDOW as_text AS (PARTITION BY row_id, kind ORDER BY spelt) QUALIFY meant < lag(meant) OVER as_text LIMIT 1`,
  );
  if (!found) return;
  const [kind, lesser, greater] = found as [string, string, string];
  throw new RefusedError(
    `The ordering field ${field} is text, so ${quoted(lesser)} would win over ${quoted(greater)}. ` +
      `For a new table, give its type: --column ${field}:${kind}, or an ingestion's columns. ` +
      'To order it as text, give it the type string.',
  );
}
