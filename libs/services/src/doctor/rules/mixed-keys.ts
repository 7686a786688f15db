import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import { columnName, text } from '@laketender/engine/duckdb/sql';
import { describeSlice, mergeSlice } from '@laketender/engine/merge/merge-slice';
import { narrowSlice } from '@laketender/engine/merge/narrow-slice';
import { prepareSlice } from '@laketender/engine/merge/prepare-slice';
import { shapeOf } from '@laketender/engine/merge/table-shape';
import { totalsOfSlice } from '@laketender/engine/run/file-totals';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { compareText } from '@laketender/table-format/timeline/instant';
import type { RowBudget } from '../row-budget.ts';
import type { Check } from '../violation.ts';
import { liveSlicesOf } from './unsafe-merge.ts';

/**
 * Finds record keys that are spelt in two ways. Some Hudi releases write a complex key of one field as its
 * bare value, and others as `field:value`.
 */
export function mixedKeys(budget: RowBudget): Check {
  return {
    rule: 'version-trouble',
    isQuick: false,
    async run(context) {
      const table = await context.table();
      const field = onlyFieldOfComplexKey(table);
      if (field === undefined) return [];
      const slices = withinBudget(await liveSlicesOf(context), budget.maxBytes);
      const shape = await shapeOf(table, slices);
      if (!shape) return [];
      const key = columnName(shape.schema.fields.findIndex(({ name }) => name === '_hoodie_record_key'));
      const isPrefixed = `starts_with(${key}, ${text(`${field}:`)})`;
      const examples = await onDuckDbPool(slices, budget, async (db, slice) => {
        const { rows } = await mergeSlice(
          db,
          shape,
          narrowSlice(shape, await prepareSlice(shape, slice), { uses: key }),
        );
        const query = `SELECT min(${key}) FILTER (${isPrefixed}), min(${key}) FILTER (NOT ${isPrefixed}) FROM (${rows})`;
        return (await db.run(`read the keys of ${describeSlice(shape, slice)}`, query))[0] ?? [];
      });
      const [prefixed, bare] = [0, 1].map((column) =>
        examples.map((row) => row[column]).find((each) => typeof each === 'string'),
      );
      if (prefixed === undefined || bare === undefined) return [];
      return [
        {
          subject: 'keys',
          severity: 'critical',
          summary: 'Record keys are spelt in two ways, so an update can miss its row and double it.',
          evidence: `The table has both ${JSON.stringify(prefixed)} and ${JSON.stringify(bare)}.`,
          cause:
            'Releases of Hudi disagree on how ComplexKeyGenerator spells a key of one field, and more than one has written here.',
          remedy:
            'Pause the writers, settle on one spelling, and rewrite the table with one row for each key. Table services copy keys, and never recompute them.',
        },
      ];
    },
  };
}

function onlyFieldOfComplexKey({ config }: HudiTable): string | undefined {
  const generator = ['class', 'type']
    .map((kind) => config.properties.get(`hoodie.table.keygenerator.${kind}`))
    .join();
  const isComplex = /complex/i.test(generator) && config.hasMetaFields && config.baseFileFormat === 'PARQUET';
  return isComplex && config.recordKeyFields.length === 1 ? config.recordKeyFields[0] : undefined;
}

/**
 * Picks the newest and the oldest slices by turns, up to `maxBytes`, since those are the likeliest to come
 * from different releases.
 */
function withinBudget(slices: FileSlice[], maxBytes: number): FileSlice[] {
  const sorted = slices.toSorted((a, b) => compareText(a.baseInstant, b.baseInstant));
  const chosen: FileSlice[] = [];
  for (let [first, last, bytes] = [0, sorted.length - 1, 0]; first <= last && bytes < maxBytes;) {
    const slice = sorted[chosen.length % 2 === 0 ? last-- : first++] as FileSlice;
    chosen.push(slice);
    bytes += totalsOfSlice(slice).bytes;
  }
  return chosen;
}
