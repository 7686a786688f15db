import { UnsupportedError } from '@laketender/common/errors';
import { describeBytes } from '@laketender/common/sizes';
import { sumOfRows, type RowSummary } from '@laketender/engine/base-file/checksum';
import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { shapeOf, type TableShape } from '@laketender/engine/merge/table-shape';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import { fileNameOf, joinPath, withFile } from '@laketender/storage/storage';
import { parseBaseFileName } from '@laketender/table-format/file-group/file-name';
import { fileGroupKey, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { readParquetFooter, type ParquetNode } from '@laketender/table-format/parquet/footer';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { Execution } from '../../service/execution.ts';
import type { SparkSettings } from '../../service/run-options.ts';
import type { SparkReceipt, Verification } from '../../service/spark-receipt.ts';
import { sizeLimitOf } from '../installation.ts';
import { differencesOf, hashRows, lostRowsOf, type Differences } from './hashed-rows.ts';
import { plainShapeOf } from './plain-shape.ts';

/** The result of a plan that Hudi's own code has run. */
export interface Rewrite {
  service: 'compaction' | 'clustering';
  time: string;
  inputs: FileSlice[];
  stats: WriteStat[];
}

/**
 * Input slices that must have the same rows as `outputs`: one file group of a compaction, or one partition of
 * a clustering.
 */
export interface RewritePart {
  partition: string;
  inputs: FileSlice[];
  outputs: FileSlice[];
}

export type Verified = Pick<SparkReceipt, 'rows' | 'checksum' | 'before' | 'after'> &
  Omit<Verification, 'when'>;

type RowMethod = 'merge' | 'keys';

/**
 * Verifies a rewrite as far as Laketender can read the table. docs/guides/spark.md says what each method
 * proves.
 */
export async function verifyRewrite(
  table: HudiTable,
  rewrite: Rewrite,
  { verify, ...settings }: SparkSettings,
  resources: Pick<Execution, 'memoryBytes' | 'signal'>,
): Promise<Verified> {
  const outputs = await checkedOutputsOf(table, rewrite);
  const before = totalOf(rewrite.inputs.map(totalsOfSlice));
  const after = totalOf(outputs.map(totalsOfSlice));
  const counted = {
    before,
    after,
    rows: rewrite.stats.reduce((sum, { numWrites }) => sum + (numWrites ?? 0), 0),
  };
  if (table.config.baseFileFormat !== 'PARQUET' || table.config.properties.get('hoodie.bootstrap.base.path'))
    return { ...counted, method: 'plan', limitedBy: 'The rows are not all in Parquet files of the table.' };
  const limit = sizeLimitOf(settings);
  if (verify === undefined && before.bytes > limit)
    return {
      ...counted,
      method: 'footers',
      limitedBy: `The plan reads more than ${describeBytes(limit)}.`,
    };

  let limitedBy = verify && verify !== 'merge' ? `Only ${verify} were to be checked.` : undefined;
  const methods = { merge: ['merge', 'keys'], keys: ['keys'], footers: [] } as const;
  for (const method of methods[verify ?? 'merge']) {
    try {
      const shape = await (method === 'merge' ? shapeOf : plainShapeOf)(table, rewrite.inputs);
      if (!shape) throw failure(table, rewrite, 'the table has no schema');
      const found = await onDuckDbPool(partsOf(rewrite, outputs), resources, (db, part) =>
        checkRows(db, shape, rewrite, part, method),
      );
      return { ...counted, ...sumOfRows(found), method, limitedBy };
    } catch (error) {
      if (!(error instanceof UnsupportedError)) throw error;
      limitedBy = error.message;
    }
  }
  return { ...counted, method: 'footers', limitedBy };
}

export function partsOf(
  { service, inputs }: Pick<Rewrite, 'service' | 'inputs'>,
  outputs: FileSlice[],
): RewritePart[] {
  const parts = new Map<string, RewritePart>();
  const partOf = ({ partition, fileId }: FileSlice): RewritePart => {
    const key = service === 'compaction' ? fileGroupKey(partition, fileId) : partition;
    const part = parts.get(key) ?? { partition, inputs: [], outputs: [] };
    parts.set(key, part);
    return part;
  };
  for (const slice of inputs) partOf(slice).inputs.push(slice);
  for (const slice of outputs) partOf(slice).outputs.push(slice);
  return [...parts.values()];
}

/**
 * Returns the new files as slices, after checking that each one exists, has the row count that Hudi reported,
 * and is in a planned file group or partition.
 */
async function checkedOutputsOf(table: HudiTable, rewrite: Rewrite): Promise<FileSlice[]> {
  const { storage } = table;
  const outputs: FileSlice[] = [];
  for (const { partitionPath, path: stated, numWrites, totalWriteErrors } of rewrite.stats) {
    if (totalWriteErrors)
      throw failure(table, rewrite, `Hudi could not write ${totalWriteErrors} rows of ${stated}`);
    const partition = partitionPath ?? '';
    const file = parseBaseFileName(fileNameOf(stated ?? ''));
    const path = joinPath(partition, file?.name ?? '');
    const entry = file?.instant === rewrite.time ? await storage.stat(path) : null;
    if (!file || !entry) throw failure(table, rewrite, `its new file ${stated} is missing`);
    const footer = file.format === 'parquet' && (await withFile(storage, path, readParquetFooter));
    if (footer && footer.rowCount !== numWrites)
      throw failure(table, rewrite, `${path} holds ${footer.rowCount} rows, and Hudi counted ${numWrites}`);
    const decimal =
      footer && !table.config.features.columns.rewritesIntegerDecimals && integerDecimalIn(footer.columns);
    if (decimal)
      throw failure(
        table,
        rewrite,
        `${path} stores the decimal ${decimal} as an integer, which Hudi's next rewrite would corrupt`,
      );
    const baseFile = { ...file, size: entry.size };
    outputs.push({ partition, fileId: file.fileId, baseInstant: rewrite.time, baseFile, logFiles: [] });
  }
  for (const part of partsOf(rewrite, outputs)) {
    const [input] = part.inputs;
    const count = part.outputs.length;
    // Where logs delete every row, Hudi may write no file.
    const isShort = count === 0 && rewrite.service === 'compaction' && input?.baseFile;
    if (!input || isShort || (count > 1 && rewrite.service === 'compaction')) {
      const place = joinPath(part.partition, (input ?? part.outputs[0])?.fileId ?? '');
      throw failure(table, rewrite, `it wrote ${count} files for ${place}, which is not as planned`);
    }
  }
  return outputs;
}

function integerDecimalIn(columns: ParquetNode[]): string | undefined {
  for (const { name, annotation, physicalType, children } of columns) {
    const found =
      annotation === 'DECIMAL' && physicalType?.startsWith('INT') ? name : integerDecimalIn(children);
    if (found !== undefined) return found;
  }
  return undefined;
}

async function checkRows(
  db: DuckDbSession,
  shape: TableShape,
  rewrite: Rewrite,
  { partition, inputs, outputs }: RewritePart,
  method: RowMethod,
): Promise<RowSummary> {
  const input = await hashRows(db, shape, inputs, { until: rewrite.time });
  const output = await hashRows(db, shape, outputs, { baseOnly: true });
  const { count, examples } = await (method === 'merge' ? differencesOf : lostRowsOf)(db, input, output);
  const place = `in the partition ${JSON.stringify(partition)}`;
  if (count > 0) {
    const what =
      method === 'merge' ? 'differ from our own merge' : 'are lost or changed, though no log touches them';
    throw failure(shape.table, rewrite, `${place}, the rows of ${count} keys ${what}${suchAs(examples)}`);
  }
  if (output.rows > input.capacity)
    throw failure(shape.table, rewrite, `${place}, it made ${output.rows} rows of ${input.capacity}`);
  return { rows: output.rows, checksum: output.checksum };
}

function suchAs([first]: Differences['examples']): string {
  return typeof first?.key === 'string' ? `, such as ${JSON.stringify(first.key)}` : '';
}

function failure({ storage }: HudiTable, { service, time }: Rewrite, cause: string): VerificationError {
  return new VerificationError(
    `${storage.location}: Hudi's ${service} ${time} failed verification: ${cause}.`,
  );
}
