import { UnsupportedError } from '@laketender/common/errors';
import type { MetadataChanges } from '@laketender/table-format/metadata-table/delta-commit';
import { RecordIndexChanges } from '@laketender/table-format/metadata-table/record-index';
import {
  SecondaryIndexChanges,
  type SecondaryEntry,
} from '@laketender/table-format/metadata-table/secondary-index';
import type { TimelineClock } from '@laketender/table-format/table/clock';
import { storedColumn } from '../read/relation.ts';
import { sortOrderOf } from '../sort/sort-order.ts';
import type { Change, WritePlan } from './plan-write.ts';

const TASK = 'find what the indexes are owed';
const ENTRIES_IN_A_BLOCK = 200_000;

/** The table `events` in the DuckDB session has each `key` that may change. */
type Subject = Pick<WritePlan, 'db' | 'shape'> & { targets: { partition: string; fileId: string }[] };

interface Secondary {
  changes: SecondaryIndexChanges;
  /** SQL for the indexed value of a row. */
  value: string;
}

/**
 * Computes a write's updates to the record index and the secondary indexes. Only the merge decides whether a
 * record takes effect, so this class compares each changed file group's rows before and after.
 */
export class KeyChanges {
  private constructor(
    private readonly plan: Subject,
    private readonly recordIndex: RecordIndexChanges | null,
    private readonly secondaries: Secondary[],
  ) {}

  /** Returns null if the table has neither a record index nor a secondary index. */
  static async open(plan: Subject, time: string, clock: TimelineClock): Promise<KeyChanges | null> {
    const { table } = plan.shape;
    const recordIndex = await RecordIndexChanges.open(table, time, clock);
    const secondaries = (await SecondaryIndexChanges.open(table, time)).map((changes) => {
      const [column, ...others] = sortOrderOf(plan.shape, changes.columns, 'linear').columns;
      // For other types, the text in the index depends on the writer.
      if (!column || others.length > 0 || !['string', 'int', 'long'].includes(column.type.kind)) {
        throw new UnsupportedError(
          `${table.storage.location}: ${changes.partition} is not on one string, int or long column, so writing is not supported.`,
        );
      }
      return { changes, value: `CAST(${column.value} AS VARCHAR)` };
    });
    if (!recordIndex && secondaries.length === 0) return null;
    const values = secondaries.map((_, i) => `, value${i} VARCHAR`).join('');
    await plan.db.run(
      TASK,
      `CREATE OR REPLACE TEMP TABLE indexed (side VARCHAR, grp INTEGER, key VARCHAR${values})`,
    );
    return new KeyChanges(plan, recordIndex, secondaries);
  }

  async note(side: 'before' | 'after', { grp }: Pick<Change, 'grp'>, rows: string): Promise<void> {
    const { db, shape } = this.plan;
    const columns = [
      `'${side}'`,
      grp,
      `${storedColumn(shape, '_hoodie_record_key')} AS key`,
      ...this.secondaries.map(({ value }) => value),
    ];
    await db.run(
      TASK,
      `INSERT INTO indexed FROM (SELECT ${columns.join(', ')} FROM (${rows})) SEMI JOIN events USING (key)`,
    );
  }

  async finish(): Promise<MetadataChanges> {
    const { recordIndex, plan } = this;
    if (recordIndex) {
      for await (const rows of this.only('before', 'key')) recordIndex.remove(rows.flat() as string[], '');
      for await (const rows of this.only('after', 'grp, key'))
        for (const [grp, key] of rows as [number, string][])
          recordIndex.move([key], plan.targets[grp]!.partition, plan.targets[grp]!.fileId);
    }
    for (const [position, { changes }] of this.secondaries.entries())
      for (const side of ['before', 'after'] as const)
        for await (const rows of this.only(side, `value${position}, key`))
          changes.change(rows as SecondaryEntry[], side === 'after');
    return new Map([
      ...(recordIndex?.finish() ?? []),
      ...this.secondaries.flatMap(({ changes }) => [...changes.finish()]),
    ]);
  }

  /** Yields the entries that `side` has and the other side lacks. */
  private async *only(side: 'before' | 'after', columns: string): AsyncGenerator<unknown[][]> {
    const query = `SELECT ${columns} FROM indexed WHERE side = '${side}' EXCEPT SELECT ${columns} FROM indexed WHERE side <> '${side}'`;
    const gathered: unknown[][] = [];
    for await (const rows of this.plan.db.stream(TASK, query))
      if (gathered.push(...rows) >= ENTRIES_IN_A_BLOCK) yield gathered.splice(0);
    yield gathered;
  }
}
