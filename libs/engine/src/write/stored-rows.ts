import type { InputRow } from '@laketender/table-format/record/change';
import { positionOfColumn } from '@laketender/table-format/record/column-types';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, text } from '../duckdb/sql.ts';
import { objectIn } from '../input/json-lines.ts';
import { shapeOf } from '../merge/table-shape.ts';
import { storedColumn } from '../read/relation.ts';
import { relationOf } from '../read/relation-of.ts';
import { jsonObjectOf, jsonOf } from '../read/text-values.ts';
import type { Destination } from './destination.ts';
import { findKeys } from './find-keys.ts';
import type { KeyFiles } from './key-files.ts';
import type { PositionFiles } from './position-files.ts';
import { isRoundedIn } from './rounding.ts';
import { constants, liveRowsOf, NEW_PLACES, ROUTING_TASK, storedTargets } from './routing.ts';
import type { Address } from './row-encoder.ts';

/** Reads what a batch needs to know about the table's stored rows while the batch is being filled. */
export class StoredRows {
  constructor(
    /** Returns the current table, or null until the table is created. */
    private readonly present: () => Promise<HudiTable> | null,
    private readonly writer: { db: DuckDbSession; keyFiles: KeyFiles; destination: Destination },
    private readonly positionsIn?: (table: HudiTable) => Promise<PositionFiles>,
  ) {}

  /** Returns null unless the batch belongs to a stream, and the table exists. */
  async positions(): Promise<PositionFiles | null> {
    const table = this.positionsIn && (await this.present());
    return table ? this.positionsIn(table) : null;
  }

  /** Whether the column at this dotted path holds a long that a double would round. */
  async hasLargeLong(path: string): Promise<boolean> {
    const { db } = this.writer;
    const table = await this.present();
    if (!table) return false;
    const { fields, parts } = await relationOf(table, { kind: 'snapshot' });
    const conditions = fields.flatMap(({ name, type }, i) => isRoundedIn(columnName(i), type, name, [path]));
    const columns = fields
      .filter(({ name, type }) => isRoundedIn('', type, name, [path]).length > 0)
      .map(({ name }) => name);
    for (const part of conditions.length > 0 ? parts : []) {
      const rows = await part.rows(db, { columns });
      const found = await db.run(
        part.task,
        `SELECT 1 FROM (${rows}) WHERE ${conditions.join(' OR ')} LIMIT 1`,
      );
      await db.clear();
      if (found.length > 0) return true;
    }
    return false;
  }

  /** Yields these columns of the table's rows at the given addresses. */
  async *rowsAt(
    addresses: Address[],
    columns: string[],
  ): AsyncGenerator<{ partition: string; key: string; row: InputRow }> {
    const { db, keyFiles, destination } = this.writer;
    const { isGlobal } = destination.index;
    const table = await this.present();
    if (!table) return;
    const partitions = [...new Set(addresses.map(({ partition }) => partition))];
    const targets = await storedTargets(table, isGlobal ? undefined : partitions);
    const shape = await shapeOf(
      table,
      targets.map(({ stored }) => stored!.slice),
    );
    if (!shape) return;
    const sought = addresses.map(({ partition, key, bucket }) => [partition, key, bucket]);
    await db.run(
      ROUTING_TASK,
      `CREATE OR REPLACE TEMP TABLE events AS SELECT *, ${isGlobal ? text('') : 'part'} AS scope, true AS is_delete
       FROM ${constants('sought(part, key, bucket)', sought)}; ${NEW_PLACES}`,
    );
    const routing = { db, shape, destination, targets };
    await findKeys(routing, keyFiles);
    const json = jsonObjectOf(
      columns.map((name) => {
        const field = shape.schema.fields[positionOfColumn(shape.schema.fields, name)];
        return [name, field ? jsonOf(storedColumn(shape, field.name), field.type) : text('null')];
      }),
    );
    for await (const { grp, rows } of liveRowsOf(routing, 'events'))
      for (const [key, row] of await db.run(ROUTING_TASK, `SELECT key, ${json} FROM (${rows})`))
        yield { partition: targets[grp]!.partition, key: key as string, row: objectIn(row as string) };
  }
}
