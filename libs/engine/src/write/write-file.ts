import { RefusedError } from '@laketender/common/errors';
import { DEFAULT_TABLE_VERSION, type CreatableVersion } from '@laketender/contracts/table-features';
import { normalizeLocation } from '@laketender/storage/location';
import { fileNameOf } from '@laketender/storage/storage';
import type { TableType } from '@laketender/table-format/properties/table-config';
import { RecordError, type InputRow, type TypedColumn } from '@laketender/table-format/record/change';
import { positionOfColumn } from '@laketender/table-format/record/column-types';
import { assertAsDesigned } from '@laketender/table-format/write/writable';
import type { Input, LocaleOptions } from '../input/input.ts';
import { openInput } from '../input/open-input.ts';
import type { Batch } from './batch.ts';
import type { WriteOperation, WriteReceipt } from './receipt.ts';
import { TableWriter, type WriterOptions } from './table-writer.ts';

export interface FileWriteOptions extends Omit<WriterOptions, 'create'>, LocaleOptions {
  operation?: WriteOperation | undefined;
  /** This and the following options define a new table. If the table exists, they must agree with it. */
  key?: string[] | undefined;
  ordering?: string | undefined;
  partitionBy?: string[] | undefined;
  type?: TableType | undefined;
  tableVersion?: CreatableVersion | undefined;
  partialUpdates?: boolean | undefined;
  /** Lets a file lack columns of the table. The written rows then have null in those columns. */
  missingAsNull?: boolean | undefined;
}

export interface FileWriteOutcome extends WriteReceipt {
  status: 'done' | 'dry-run' | 'nothing-to-do';
  created: boolean;
}

const SPILL_EVERY = 5000;

/** Writes a file's rows in one commit. If any row does not fit, nothing is written. */
export async function writeFile(
  location: string,
  file: string,
  options: FileWriteOptions,
): Promise<FileWriteOutcome> {
  const {
    key,
    operation = 'upsert',
    type = 'MERGE_ON_READ',
    tableVersion: version = DEFAULT_TABLE_VERSION,
    partitionBy = [],
  } = options;
  const name = fileNameOf(normalizeLocation(location));
  const create =
    key && operation !== 'delete' ? { ...options, name, type, version, key, partitionBy } : undefined;
  const writer = await TableWriter.open(location, { ...options, create });
  let batch: Batch | undefined;
  try {
    const existed = writer.exists;
    if (existed)
      assertAsDesigned(location, writer.destination.config, {
        ...options,
        version: options.tableVersion,
      });
    batch = await writer.newBatch();
    await batch.adopt(options.columns ?? []);
    const { config } = writer.destination;
    const input = await openInput(file, {
      ...options,
      db: writer.db,
      key: config.recordKeyFields,
      known: batch.schema.fields,
      declared: options.columns ?? [],
    });
    if (operation !== 'delete' && !options.missingAsNull && !writer.destination.fillsGaps)
      assertNoneMissing(file, input, writer.destination.schema.fields);
    await fill(batch, input, operation === 'delete', file, options.signal);
    const receipt = await writer.commit(batch, operation);
    const status = options.dryRun ? 'dry-run' : receipt.instant === null ? 'nothing-to-do' : 'done';
    return { status, created: !existed && status !== 'nothing-to-do', ...receipt };
  } finally {
    await batch?.close();
    await writer.close();
  }
}

async function fill(
  batch: Batch,
  input: Input,
  isDelete: boolean,
  file: string,
  signal?: AbortSignal,
): Promise<void> {
  const named = (error: unknown, place: string): unknown =>
    error instanceof RecordError ? new RecordError(`${place}. ${error.message}`, { cause: error }) : error;
  for (const column of isDelete ? [] : (input.columns ?? []).filter((each) => each.widenedAt !== undefined))
    await batch
      .adopt([column])
      .catch((error: unknown) => Promise.reject(named(error, `${file}, ${column.widenedAt}`) as Error));
  if (!isDelete) await batch.adopt(input.columns ?? []);
  const names = new Set<string>();
  const add = async (row: InputRow): Promise<void> => {
    await batch.put([{ op: isDelete ? 'delete' : 'upsert', row }]);
    if (!input.columns) for (const name in row) if (row[name] === null) names.add(name);
  };
  for await (const { place, read } of input.rows) {
    try {
      await add(read());
    } catch (error) {
      throw named(error, `${file}, ${place}`);
    }
    if (batch.records % SPILL_EVERY > 0 && !batch.spool.isDue) continue;
    signal?.throwIfAborted();
    await batch.spill();
  }
  // A column that holds only null has no type of its own.
  if (!isDelete) batch.declare([...names].map((name) => ({ name, type: { kind: 'string' } })));
}

function assertNoneMissing(file: string, { columns }: Input, fields: TypedColumn[]): void {
  if (!columns) return;
  const given = new Set(columns.map(({ name }) => positionOfColumn(fields, name)));
  const missing = fields
    .filter(({ name }, position) => !given.has(position) && !name.startsWith('_hoodie_'))
    .map(({ name }) => name);
  if (missing.length > 0)
    throw new RefusedError(
      `${file} lacks ${missing.join(', ')} of the table's columns. If its rows are to have null there, add --missing-as-null.`,
    );
}
