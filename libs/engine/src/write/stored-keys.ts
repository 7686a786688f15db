import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import type { FileGroup, FileSlice } from '@laketender/table-format/file-group/file-slice';
import { bucketHashOf, bucketOfFile } from '@laketender/table-format/record/bucket';
import { quoted, RecordError, type InputRow } from '@laketender/table-format/record/change';
import { generatorGuessesOf } from '@laketender/table-format/record/generator-guesses';
import { KeyGenerator, typeAt, usesCustomGenerator } from '@laketender/table-format/record/key-generator';
import { TIMESTAMP_PREFIX } from '@laketender/table-format/record/timestamp-partition';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { DuckDbSession } from '../duckdb/session.ts';
import { mergeSlice } from '../merge/merge-slice.ts';
import { narrowSlice } from '../merge/narrow-slice.ts';
import { prepareSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { storedColumn } from '../read/relation.ts';
import { cellOf } from '../read/text-values.ts';
import { totalsOfSlice } from '../run/file-totals.ts';
import { sortOrderOf } from '../sort/sort-order.ts';
import type { Destination } from './destination.ts';

// The table does not store its writers' settings, so Laketender checks its own against the stored keys.

export interface SampledRow {
  slice: FileSlice;
  key: string;
  /** The row's key and partition fields. */
  row: InputRow;
}

const [SAMPLED_ROWS, SAMPLED_SLICES] = [100, 8];
const MAX_BUCKETS = 100_000;

export async function sampleRows(
  db: DuckDbSession,
  shape: TableShape,
  slices: FileSlice[],
): Promise<SampledRow[]> {
  const { recordKeyFields, partitionFields } = shape.table.config;
  const paths = [...recordKeyFields, ...partitionFields].filter((path) => typeAt(shape.schema.fields, path));
  const { columns } = sortOrderOf(shape, paths, 'linear');
  const selected = [
    storedColumn(shape, '_hoodie_record_key'),
    ...columns.map(({ value, type }) => cellOf(value, type)),
  ];
  const sample: SampledRow[] = [];
  for (const slice of slices
    .toSorted((a, b) => totalsOfSlice(a).bytes - totalsOfSlice(b).bytes)
    .slice(0, SAMPLED_SLICES)) {
    if (sample.length >= SAMPLED_ROWS) break;
    const prepared = await prepareSlice(shape, slice, { baseOnly: slice.baseFile !== null });
    const needs = { uses: selected.join(), runs: [{ start: 0, end: SAMPLED_ROWS }] };
    const { rows } = await mergeSlice(db, shape, narrowSlice(shape, prepared, needs));
    for (const [key, ...values] of await db.run(
      'read stored keys',
      `SELECT ${selected.join(', ')} FROM (${rows}) LIMIT ${SAMPLED_ROWS}`,
    ))
      sample.push({
        slice,
        key: key as string,
        row: rowOf(
          columns.map(({ path }) => path),
          values,
        ),
      });
    await db.clear();
  }
  return sample;
}

type KeyGeneration = Pick<Destination, 'config' | 'namesItsField'>;

/**
 * Returns the settings under which we make the sampled keys and partitions. Hudi 0.14.1 to 1.0.2 spell a complex
 * key of one field without the field's name, and other releases with it. A setting that the table does not store
 * is inferred only if just one value fits the sample.
 */
export function keyGenerationOf(
  { storage }: HudiTable,
  destination: Destination,
  sample: SampledRow[],
): KeyGeneration {
  const { config: stored, schema, namesItsField } = destination;
  const guesses = generatorGuessesOf(stored, schema.fields);
  const misses: string[] = [];
  const fitting = guesses.flatMap((config): KeyGeneration | [] => {
    for (const generation of [namesItsField, !namesItsField].map((each) => ({
      config,
      namesItsField: each,
    }))) {
      const miss = firstMiss({ ...destination, ...generation }, sample, guesses.length > 1);
      if (miss === undefined) return generation;
      misses.push(miss);
    }
    return [];
  });
  const [found] = fitting;
  if (found && fitting.length === 1 && (found.config === stored || sample.length > 0)) return found;
  throw new UnsupportedError(
    found
      ? `${storage.location}: neither hoodie.properties nor its rows show how its key generator makes partitions. ` +
          `Let Hudi write to it first, or add the writers' ${TIMESTAMP_PREFIX}* settings to that file.`
      : `${storage.location}: its writers use a key generator that we do not have. It has ${misses[0]}.`,
  );
}

/** Describes the first sampled row whose key or partition we would make differently. */
function firstMiss(
  { config, schema, namesItsField, index, writersZone }: Destination,
  sample: SampledRow[],
  isOneOfSeveral: boolean,
): string | undefined {
  try {
    const generator = new KeyGenerator(config, schema.fields, namesItsField, writersZone);
    // Under a record index, Hudi leaves a row in its first partition. Only the partitions can confirm a guess.
    const checksPartitions = index.lookup !== 'record-index' || isOneOfSeveral || usesCustomGenerator(config);
    for (const { key, row, slice } of sample) {
      const ours = generator.hasKey(row) ? generator.keyOf(row) : '';
      if (ours !== key) return `the key ${quoted(key)} where we would make ${quoted(ours)}`;
      if (checksPartitions && generator.partitionOf(row) !== slice.partition)
        return `the partition ${quoted(slice.partition)} where we would make ${quoted(generator.partitionOf(row))}`;
    }
    return undefined;
  } catch (error) {
    if (!(error instanceof RecordError || (isOneOfSeveral && error instanceof UnsupportedError))) throw error;
    return `a row that we cannot place (${error.message})`;
  }
}

/**
 * Returns the number of buckets. An undeclared number is inferred only if it is the only one that puts every
 * sampled key in the bucket where it is stored.
 */
export function bucketCountOf(
  { storage, config }: HudiTable,
  { index, release }: Destination,
  groups: FileGroup[],
  sample: SampledRow[],
): number {
  const fields = index.bucketFields ?? config.recordKeyFields;
  const placed = sample.map(
    ({ key, slice }) => [bucketHashOf(key, fields, release), bucketOfFile(slice.fileId)] as const,
  );
  const highest = groups.reduce((max, { fileId }) => Math.max(max, bucketOfFile(fileId)), 0);
  const candidates =
    index.buckets === undefined ? Array.from({ length: MAX_BUCKETS }, (_, i) => i + 1) : [index.buckets];
  const fitting = candidates.filter(
    (count) => count > highest && placed.every(([hash, bucket]) => hash % count === bucket),
  );
  if (fitting.length === 1 && (index.buckets !== undefined || placed.length >= 8)) return fitting[0]!;
  const finding =
    fitting.length > 0
      ? 'its keys are too few to show how many buckets it has'
      : `its keys do not lie where ${index.buckets ?? 'any number of'} buckets by ${fields.join(', ')} would put them`;
  throw new RefusedError(
    `${storage.location}: ${finding}. Declare the writers' hoodie.bucket.index.num.buckets and hoodie.bucket.index.hash.field.`,
  );
}

function rowOf(paths: string[][], values: unknown[]): InputRow {
  const row: InputRow = {};
  for (const [position, path] of paths.entries()) {
    const parent = path.slice(0, -1).reduce((outer, name) => (outer[name] ??= {}) as InputRow, row);
    parent[path.at(-1)!] = values[position];
  }
  return row;
}
