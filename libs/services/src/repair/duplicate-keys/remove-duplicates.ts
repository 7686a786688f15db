import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { TableBusyError } from '@laketender/common/errors';
import { DEFAULT_MEMORY_BYTES } from '@laketender/engine/duckdb/memory';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { columnName, identifier, text } from '@laketender/engine/duckdb/sql';
import { totalOf, totalsOfSlice, type FileTotals } from '@laketender/engine/run/file-totals';
import { ConflictError } from '@laketender/engine/run/other-writes';
import { openForService, type ServiceSession } from '@laketender/table-format/session/service-session';
import { WritersBusyError } from '@laketender/table-format/transaction/writes-in-flight';
import type { WriteAttempt } from '@laketender/table-format/write/write-attempt';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { TASK } from '../../doctor/duplicate-keys/find-duplicates.ts';
import type { RunOptions } from '../../service/run-options.ts';
import { openTableOf, type TableHandle } from '../../service/table-handle.ts';
import type { UndoJournal } from '../undo-journal.ts';
import { commitRemoval, refusePendingWork } from './commit-removal.ts';
import { stageRemoval, type Removal, type RemovalTarget } from './stage-removal.ts';

export interface RemovalStep extends FileTotals {
  action: string;
}

/** The most bytes that a repair rewrites while it holds the lock and the writers wait. */
const MAX_BYTES_UNDER_LOCK = 256 * 2 ** 20;
const RETRY_PAUSE_MS = 500;
/**
 * `writeWaitMs` is how long to wait for a gap between writes. The short poll interval lets the repair get the
 * lock beside a busy streaming writer.
 */
const TIMING = { writeWaitMs: 300_000, pollMs: 50 };
const REMOVED_ROWS_FILE = 'duplicate-rows.parquet';

/**
 * Leaves one row for each key, and returns the steps taken. A dry run returns the steps that it would take.
 */
export async function removeDuplicates(
  handle: TableHandle,
  target: RemovalTarget,
  options: RunOptions,
  journal: UndoJournal,
): Promise<RemovalStep[]> {
  const { memoryBytes = DEFAULT_MEMORY_BYTES, signal } = options;
  const table = await openTableOf(handle);
  const timing = { ...TIMING, ...options.timing };
  const session = await openForService(table, { ...options, ...handle, timing });
  const isFlink = (await writerProfileOf(table, handle)).engine === 'flink';
  const [steps = []] = await onDuckDbPool([target], { memoryBytes, signal }, async (db) => {
    const staged = await stageRemoval(db, table, target);
    if (!staged) return [];
    await refusePendingWork(staged, isFlink);
    if (options.dryRun) return stepsOf(staged);

    const write = async (attempt: WriteAttempt): Promise<Removal | null> => {
      try {
        const removal = await stageRemoval(db, attempt.table, target);
        if (!removal) return await attempt.abort().then(() => null);
        await refusePendingWork(removal, isFlink, attempt.time);
        await commitRemoval(db, session, attempt, removal);
        return removal;
      } catch (error) {
        await attempt.abort();
        throw error;
      }
    };
    const isSmall = totalOf(staged.slices.map(totalsOfSlice)).bytes <= MAX_BYTES_UNDER_LOCK;
    const removal = await betweenWrites(session, write, { ...options, isSmall, waitMs: timing.writeWaitMs });
    if (!removal) return [];
    await journal.keepBytes(handle.storage, REMOVED_ROWS_FILE, await removedRowsOf(db, removal));
    return stepsOf(removal);
  });
  return steps;
}

/**
 * Runs `write` in a gap between writes, and retries on a conflict for up to `waitMs`. A small repair holds
 * the lock throughout, which keeps a streaming writer from beginning its next write. A large one releases the
 * lock, and so risks a conflict.
 */
async function betweenWrites<T>(
  session: ServiceSession,
  write: (attempt: WriteAttempt) => Promise<T>,
  { isSmall, waitMs, signal, onProgress }: RunOptions & { isSmall: boolean; waitMs: number },
): Promise<T> {
  const giveUpAt = performance.now() + waitMs;
  for (;;) {
    try {
      return await session.writeInGap(write, { keepsLock: isSmall, waitMs: giveUpAt - performance.now() });
    } catch (error) {
      if (!(error instanceof ConflictError || error instanceof WritersBusyError)) throw error;
      if (performance.now() > giveUpAt)
        throw new TableBusyError(`${error.message} Nothing was repaired. Pause the writers, and try again.`);
      onProgress?.(`${error.message} Trying again.`);
      await sleep(RETRY_PAUSE_MS, undefined, { signal });
    }
  }
}

function stepsOf({ slices, listed, removedRows }: Removal): RemovalStep[] {
  const groups = slices.length === 1 ? '1 file group' : `${slices.length} file groups`;
  const rows = removedRows === 1 ? '1 duplicate row' : `${removedRows.toLocaleString('en')} duplicate rows`;
  return [
    { action: `Rewrite ${groups} without ${rows}, in one commit`, ...totalOf(slices.map(totalsOfSlice)) },
    ...listed.map((action) => ({ action, files: 0, bytes: 0 })),
  ];
}

/**
 * Returns the removed rows as a Parquet file, since the old file slices hold them only until they are
 * cleaned.
 */
async function removedRowsOf(db: DuckDbSession, { shape }: Removal): Promise<Buffer> {
  const columns = shape.schema.fields.map(
    ({ name }, position) => `${columnName(position)} AS ${identifier(name)}`,
  );
  const file = db.newFile();
  await db.run(
    TASK,
    `COPY (SELECT ${columns.join(', ')} FROM copies ANTI JOIN winners USING (pos)) TO ${text(file)} (FORMAT parquet, COMPRESSION zstd)`,
  );
  return readFile(file);
}
