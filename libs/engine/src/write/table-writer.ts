import { rm } from 'node:fs/promises';
import { LaketenderError, messageOf, RefusedError } from '@laketender/common/errors';
import { retry } from '@laketender/common/retry';
import { checkLockSpec } from '@laketender/locks/open-lock';
import { makeScratchFolder } from '@laketender/storage/local/scratch';
import { openWritableStorage } from '@laketender/storage/open-storage';
import type { WritableStorage } from '@laketender/storage/storage';
import type { TableConfig } from '@laketender/table-format/properties/table-config';
import type { TypedColumn } from '@laketender/table-format/record/change';
import {
  openForService,
  recoverAbandonedLock,
  type ServiceSession,
} from '@laketender/table-format/session/service-session';
import { openTable, reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { ServiceOptions } from '@laketender/table-format/transaction/context';
import { checkpointKeyOf, checkpointOf } from '@laketender/table-format/write/checkpoints';
import { createTable, isTable, planTable, type NewTable } from '@laketender/table-format/write/create-table';
import type { IndexDeclaration } from '@laketender/table-format/write/index-declaration';
import { assumedReleaseOf } from '@laketender/table-format/writers/writer-release';
import type { DeclaredWriters } from '@laketender/table-format/writers/writer-signs';
import { DEFAULT_MEMORY_BYTES, shareMemory } from '../duckdb/memory.ts';
import { DuckDbSession } from '../duckdb/session.ts';
import { startMeter } from '../run/cost.ts';
import { ConflictError } from '../run/other-writes.ts';
import { Batch } from './batch.ts';
import { ChangeOrder } from './change-order.ts';
import { newDestination, type Destination } from './destination.ts';
import { executeWrite } from './execute-write.ts';
import { KeyFiles } from './key-files.ts';
import { openDestination } from './open-destination.ts';
import { planWrite, type WritePlan } from './plan-write.ts';
import { PositionFiles } from './position-files.ts';
import type { WriteOperation, WriteReceipt } from './receipt.ts';
import { StoredRows } from './stored-rows.ts';
import { TextOrder } from './text-order.ts';

export interface WriterOptions extends ServiceOptions, DeclaredWriters, IndexDeclaration {
  dryRun?: boolean | undefined;
  /** The memory budget of the whole process. */
  memoryBytes?: number | undefined;
  /** What to create at the first commit, if there is no table. */
  create?: NewTable | undefined;
  /** The types that the user has given for columns that the table does not have yet, or has narrower. */
  columns?: TypedColumn[] | undefined;
  /** The size up to which a file group is filled with new keys. */
  fileBytes?: number | undefined;
  /**
   * The size from which a file group is not rewritten for new keys. By default, five sixths of `fileBytes`.
   */
  smallFileBytes?: number | undefined;
  /** Whether each change comes with its own record key. Only for a table that exists. */
  hasOwnKeys?: boolean | undefined;
}

/** A stream's position goes into the commit itself, and only if the table is still at `from`. */
export interface Checkpoint {
  stream: string;
  from: string | null;
  to: string;
  /** Called with the counts of keys before anything is written. It can throw to stop the write. */
  approve?(keys: WritePlan['keys']): Promise<void>;
}

const FILE_BYTES = 120 * 1024 * 1024;
/** DuckDB's share of the writer's memory. The rest is for the records that are being read and split. */
const DUCKDB_SHARE = 0.5;
const CONFLICT_TIMEOUT_MS = 300_000;
const CONFLICT_BACKOFF = { firstMs: 200, maxMs: 5000 };

/** Writes batches to one table, one commit each. */
export class TableWriter {
  /** The table as it was when the last write began. Null until the table is created. */
  private table: HudiTable | null = null;
  private session: ServiceSession | undefined;
  private readonly keyFiles: KeyFiles;
  destination!: Destination;

  private constructor(
    private readonly storage: WritableStorage,
    private readonly options: WriterOptions,
    readonly db: DuckDbSession,
    private readonly folder: string,
  ) {
    this.keyFiles = new KeyFiles(db, folder);
  }

  /** Makes every check that can refuse the table itself, and writes nothing. */
  static async open(location: string, options: WriterOptions): Promise<TableWriter> {
    const storage = options.storage ?? openWritableStorage(location);
    checkLockSpec(options.lock, storage.location);
    const { memoryBytes } = shareMemory(options.memoryBytes ?? DEFAULT_MEMORY_BYTES, 1);
    const db = await DuckDbSession.open({
      memoryBytes: Math.max(memoryBytes * DUCKDB_SHARE, 180 * 2 ** 20),
      signal: options.signal,
    });
    const writer = new TableWriter(storage, options, db, await makeScratchFolder());
    try {
      if (options.create && !(await isTable(storage))) {
        const { config, index } = await planTable(storage, options.create);
        const release = assumedReleaseOf(config.version, options.writer?.release);
        writer.destination = newDestination(config, index, release);
      } else await writer.openTable();
      return writer;
    } catch (error) {
      await writer.close();
      throw error;
    }
  }

  get exists(): boolean {
    return this.table !== null;
  }

  /** `stream` names the stream of change events that the batch is read from. */
  newBatch(stream?: string): Promise<Batch> {
    const { db, keyFiles, destination, storage } = this;
    const present = () => this.table && reloadTable(this.table);
    const positionsIn =
      stream === undefined ? undefined : (table: HudiTable) => PositionFiles.open(db, storage, table, stream);
    return Batch.open(destination, new StoredRows(present, { db, keyFiles, destination }, positionsIn));
  }

  /**
   * Returns the stream's committed checkpoint. Also releases the lock of a Laketender writer that has died.
   */
  async checkpointOf(stream: string): Promise<string | null> {
    if (!this.table || !this.session) return null;
    await recoverAbandonedLock(this.table, this.options);
    return checkpointOf(await reloadTable(this.table), stream);
  }

  /**
   * Commits the batch, and retries after a conflict. A batch that changes nothing is not committed, unless it
   * moves a checkpoint.
   */
  async commit(batch: Batch, operation: WriteOperation, checkpoint?: Checkpoint): Promise<WriteReceipt> {
    const { signal, onProgress, dryRun } = this.options;
    const cost = startMeter();
    const nothing = {
      instant: null,
      records: batch.records,
      inserted: 0,
      updated: 0,
      deleted: 0,
      baseFiles: 0,
      logFiles: 0,
      bytes: 0,
      addedColumns: [],
    };
    if (batch.schema.fields.length === 0 || (batch.records === 0 && !checkpoint && this.table))
      return { ...nothing, ...cost() };
    if (this.destination.schema.fields.length === 0)
      await new TextOrder(batch.orderingFields, batch.schema, this.options.columns).checkFirstBatch(
        this.db,
        batch,
      );
    if (dryRun && !this.table) return { ...nothing, inserted: batch.records - batch.deletes, ...cost() };
    if (dryRun)
      return {
        ...nothing,
        ...accountOf(await this.plan(await reloadTable(this.table!), batch, operation)),
        ...cost(),
      };
    if (!this.table) await this.createTable();
    const account = await retry(() => this.attempt(batch, operation, checkpoint), {
      shouldRetry: (error) => error instanceof ConflictError,
      backoff: CONFLICT_BACKOFF,
      timeoutMs: CONFLICT_TIMEOUT_MS,
      signal,
      onRetry: (error) => onProgress?.(`${messageOf(error)} Trying again.`),
    });
    return { ...nothing, ...account, ...cost() };
  }

  async close(): Promise<void> {
    await this.db.close();
    await rm(this.folder, { recursive: true, force: true });
  }

  private async attempt(
    batch: Batch,
    operation: WriteOperation,
    checkpoint?: Checkpoint,
  ): Promise<Partial<WriteReceipt>> {
    const session = this.session!;
    const attempt = await session.beginWrite();
    const { table } = attempt;
    try {
      table.timeline.inheritCommits(this.table!.timeline);
      assertSameKeys(table, this.destination.config);
      if (checkpoint && (await checkpointOf(table, checkpoint.stream)) !== checkpoint.from)
        throw new LaketenderError(
          `${table.storage.location}: its checkpoint of this stream has moved, so the batch is read again.`,
        );
      const positions =
        checkpoint && batch.arrivals.hasDeadLetters !== undefined
          ? await PositionFiles.open(this.db, this.storage, table, checkpoint.stream)
          : undefined;
      const order = positions && new ChangeOrder(this.db, positions, batch.arrivals);
      const plan = await this.plan(table, batch, operation, order);
      await checkpoint?.approve?.(plan.keys);
      if (plan.changes.length === 0 && !checkpoint && plan.storedSchema !== undefined)
        return await attempt.abort().then(() => ({}));
      const extraMetadata = {
        ...(checkpoint && { [checkpointKeyOf(checkpoint.stream)]: checkpoint.to }),
        ...(await order?.save(attempt.time)),
      };
      const staged = await executeWrite(plan, { session, attempt, batch, operation, extraMetadata });
      [this.table, this.destination.schema] = [table, plan.schema];
      await positions
        ?.sweep(attempt.time)
        .catch((cause: unknown) =>
          this.options.onProgress?.(`Old positions are left for the next commit: ${messageOf(cause)}`),
        );
      return {
        ...accountOf(plan),
        instant: attempt.time,
        bytes: staged.reduce((sum, { file }) => sum + file.size, 0),
      };
    } catch (error) {
      // If the abort fails too, the first error is the one to report. The next write rolls this one back.
      await attempt
        .abort()
        .catch((cause: unknown) =>
          this.options.onProgress?.(
            `The write ${attempt.time} is left for the next run: ${messageOf(cause)}`,
          ),
        );
      throw error;
    } finally {
      await this.db.clear();
      await this.keyFiles.trim();
    }
  }

  private plan(
    table: HudiTable,
    batch: Batch,
    operation: WriteOperation,
    order?: ChangeOrder,
  ): Promise<WritePlan> {
    const { db, keyFiles, destination } = this;
    return planWrite(table, {
      db,
      keyFiles,
      destination,
      batch,
      operation,
      order,
      declared: this.options.columns,
      fileBytes: this.options.fileBytes ?? FILE_BYTES,
      smallFileBytes: this.options.smallFileBytes,
    });
  }

  private async openTable(): Promise<void> {
    const table = await openTable(this.storage, this.options);
    this.destination = await openDestination(this.db, table, this.options);
    this.session = await openForService(table, this.options);
    this.table = table;
  }

  /** Another process may have created a different table at this location since `open` checked it. */
  private async createTable(): Promise<void> {
    const { config, index } = this.destination;
    await createTable(this.storage, this.options.create!, this.options);
    await this.openTable();
    assertSameKeys(this.table!, config);
    if (
      this.destination.index.buckets !== index.buckets ||
      this.destination.index.isGlobal !== index.isGlobal
    )
      throw new RefusedError(`${this.storage.location} has just been created with another index.`);
  }
}

function assertSameKeys({ config, storage }: HudiTable, known: TableConfig): void {
  const keysOf = (each: TableConfig): string =>
    JSON.stringify([
      each.version,
      each.type,
      each.recordKeyFields,
      each.partitionFields,
      each.orderingFields,
    ]);
  if (keysOf(config) !== keysOf(known))
    throw new RefusedError(
      `${storage.location}: its version, type or keys have changed since the records were read.`,
    );
}

function accountOf({ keys, changes, addedColumns, storedSchema }: WritePlan): Partial<WriteReceipt> {
  const baseFiles = changes.filter(({ isRewritten }) => isRewritten).length;
  return {
    ...keys,
    baseFiles,
    logFiles: changes.length - baseFiles,
    addedColumns: storedSchema === undefined ? [] : addedColumns,
  };
}
